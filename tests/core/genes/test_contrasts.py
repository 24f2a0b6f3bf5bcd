import numpy as np
import pytest
from scipy import stats

from mioflow_sc.core.genes.contrasts import (
    SampleSums,
    compare_cells,
    compare_replicates,
    summarize_differences,
)

N_GENES = 4000
N_TIMES = 4


def compute_sums(samples):
    return SampleSums(
        np.array([len(cells) for cells in samples]),
        np.array([cells.sum(axis=0) for cells in samples]),
        np.array([np.square(cells).sum(axis=0) for cells in samples]),
    )


def simulate_sums(rng, true_means, n_cells):
    """Draw the moments of `n_cells` unit-variance normal cells for each row of `true_means`."""
    means = rng.normal(true_means, n_cells**-0.5)
    square_sums = n_cells * means**2 + rng.chisquare(n_cells - 1, means.shape)
    return SampleSums(np.full(len(means), n_cells), n_cells * means, square_sums)


def simulate_contrast(
    effects=0.0, sizes=(3, 3), n_cells=(60, 60), spread=0.0, *, repeated=False, paired=False
):
    """Test simulated replicates whose standard deviation is log-normal over genes around 0.3."""
    rng = np.random.default_rng(0)
    deviations = 0.3 * rng.lognormal(0, spread, N_GENES)
    offsets = [rng.normal(0, deviations, (size, N_GENES)) for size in sizes]
    donors = paired * rng.normal(0, 2, (sizes[0], N_GENES))
    differences = []
    for effect in np.broadcast_to(effects, (N_TIMES, N_GENES)):
        if not repeated:
            offsets = [rng.normal(0, deviations, (size, N_GENES)) for size in sizes]
        shared = donors if paired else 0
        arm = simulate_sums(rng, offsets[0] + shared + effect, n_cells[0])
        reference = simulate_sums(rng, offsets[1] + shared, n_cells[1])
        is_gene = np.ones(N_GENES, bool)
        differences.append(compare_replicates(arm, reference, paired=paired, is_gene=is_gene))
    return summarize_differences(differences, 0.05)


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"sizes": (2, 2)},
        {"sizes": (2, 8)},
        {"n_cells": (5, 500)},
        {"spread": 0.7},
        {"repeated": True},
        {"paired": True},
    ],
    ids=str,
)
def test_null_pvalues_are_calibrated(design):
    contrast = simulate_contrast(**design)
    assert 0.004 < (contrast.pvalue < 0.05).mean() < 0.06
    assert (contrast.pvalue_adj < 0.05).sum() <= 1


@pytest.mark.parametrize("design", [{}, {"repeated": True}, {"paired": True}], ids=str)
def test_responsive_genes_and_their_onset_are_found(design):
    is_responsive = np.arange(N_GENES) < 400
    contrast = simulate_contrast(np.outer([0, 0, -1.5, -3], is_responsive), **design)
    is_called = contrast.pvalue_adj < 0.05
    assert is_called[is_responsive].mean() > 0.95
    assert (~is_responsive[is_called]).mean() < 0.05
    assert (contrast.onset_index[is_responsive] == 2).mean() > 0.9
    assert (contrast.peak_index[is_responsive] == 3).mean() > 0.99
    assert (contrast.onset_index[~is_called] == -1).all()


@pytest.mark.parametrize("effects", [(0, 0, 0, 0), (1, 1, 1, 1), (0, 0, 0, 0.4), (0.3, 0, -1, -1)])
def test_interval_covers_the_largest_true_difference(effects):
    contrast = simulate_contrast(np.array(effects)[:, None])
    expected = max(effects, key=abs)
    assert 0.95 <= ((contrast.ci_lower <= expected) & (expected <= contrast.ci_upper)).mean() < 1
    assert ((contrast.ci_lower < contrast.effect) & (contrast.effect < contrast.ci_upper)).all()
    excludes_zero = (contrast.ci_lower > 0) | (contrast.ci_upper < 0)
    assert (contrast.pvalue[excludes_zero] < 0.05).all()


def test_one_time_point_gives_welchs_test():
    arm, reference = np.random.default_rng(0).normal(0.2, [[[1]], [[3]]], (2, 30, 5))
    difference = compare_cells(compute_sums([arm]), compute_sums([reference]))
    contrast = summarize_differences([difference], 0.1)
    expected = stats.ttest_ind(arm, reference, equal_var=False)
    np.testing.assert_allclose(contrast.pvalue, expected.pvalue)
    np.testing.assert_allclose(
        [contrast.ci_lower, contrast.ci_upper], expected.confidence_interval(0.9)
    )


def test_rare_counts_in_unequal_groups_are_not_significant():
    counts = np.random.default_rng(0).poisson(np.geomspace(1e-4, 0.1, 500), (2030, 500))
    difference = compare_cells(compute_sums([counts[:30]]), compute_sums([counts[30:]]))
    assert summarize_differences([difference], 0.05).pvalue_adj.min() > 0.05


def test_constant_genes_are_not_significant():
    cells = np.tile([0, 0.1, 1e6 / 3], (7, 1))
    arm, reference = compute_sums([cells, cells[:3]]), compute_sums([cells[:6], cells])
    difference = compare_replicates(arm, reference, paired=False, is_gene=np.ones(3, bool))
    assert summarize_differences([difference], 0.05).pvalue.min() > 0.99
