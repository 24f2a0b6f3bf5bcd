import numpy as np
import pytest

from mioflow_sc.core.genes.jackknife import Jackknife, build_contrast, estimate_effects


def delete_units(weights, units):
    masks = units != np.unique(units)[:, None]
    return np.array([build_contrast(weights * mask, (1 - weights) * mask) for mask in masks])


@pytest.mark.parametrize("interaction_sd", [None, 0, 0.5])
def test_null_effects_are_calibrated(interaction_sd):
    """With `interaction_sd`, each of four replicates has a random effect of its own."""
    rng = np.random.default_rng(0)
    weights = rng.random(400)
    replicates = np.arange(400) // 100
    slopes = rng.normal(0, interaction_sd or 0, (4, 2000))[replicates]
    values = rng.normal(3 * slopes * weights[:, None])
    source = Jackknife(
        delete_units(weights, np.arange(400) % 25),
        None if interaction_sd is None else delete_units(weights, replicates),
    )
    effects = estimate_effects(values, build_contrast(weights, 1 - weights), [source])
    assert 0.92 < (np.abs(effects.values) < effects.margins).mean() < 0.99
    assert (effects.pvalues < 0.01).mean() < 0.02


def test_sparse_gene_that_a_small_lineage_lacks_is_not_significant():
    weights = 1.0 * (np.arange(1000) < 5)
    values = np.c_[1.0 * (np.arange(1000) >= 900)]
    source = Jackknife(delete_units(weights, np.arange(1000) % 25), None)
    assert estimate_effects(values, build_contrast(weights, 1 - weights), [source]).pvalues > 0.3
