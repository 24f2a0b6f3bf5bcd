import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.linalg import expm

import mioflow_sc as mf

# Symmetric, because rotation is not identifiable from snapshots. A and B inhibit each other.
TRUTH = np.array([[0, -0.15, 0], [-0.15, 0, 0], [0, 0, -0.15]])


@pytest.fixture
def linear():
    rng, times = np.random.default_rng(0), (0, 2, 4)
    values = np.vstack([5 + rng.normal(size=(500, 3)) @ expm(TRUTH * t) for t in times])
    obs = pd.DataFrame({"time": np.repeat(times, 500)}, index=[f"c{i}" for i in range(1500)])
    return AnnData(values, obs=obs, var=pd.DataFrame(index=list("ABC")))


@pytest.mark.parametrize("space", ["X", pytest.param("X_gae", marks=pytest.mark.slow)])
def test_jacobian_recovers_linear_system(linear, space):
    if space == "X_gae":
        linear.obsm["X_pca"] = linear.X @ np.array([[2.0, 2, 0], [-2, 2, 0], [0, 0, 8**0.5]])
        mf.pp.gae_embed(linear)
    mf.tl.mioflow(linear, "time", use_rep=space, growth=False)
    mf.tl.jacobian(linear, list("ABC"))
    table = mf.get.jacobian(linear)
    actual = table.pivot_table("effect", "target", "source", observed=True)
    np.testing.assert_allclose(actual, TRUTH, atol=0.06)


def test_source_acts_on_a_target_and_not_the_reverse(linear, run_mioflow, monkeypatch):
    run_mioflow(linear, use_rep="X")
    monkeypatch.setattr(
        "mioflow_sc.core.dynamics.model.Flow.compute_velocity",
        lambda _, x, time: x[:, :1] * [0, 2, 0],
    )
    mf.tl.jacobian(linear, ["B", "A"], cells=linear.obs["time"] == 2)
    effects = mf.get.jacobian(linear).set_index(["time", "source", "target"])["effect"]
    assert dict(effects[effects.abs() > 1e-4]) == {(2, "A", "B"): pytest.approx(2)}


def test_jacobian_is_per_arm_with_shared_baseline(treatment):
    mf.tl.jacobian(treatment, "Resist1")
    table = mf.get.jacobian(treatment)
    assert table.groupby("arm", observed=True)["time"].agg(list).to_dict() == {
        "control": [0, 2, 5, 7],
        "drug": [0, 2, 5, 7],
    }
    mf.tl.jacobian(treatment, "Resist1", cells=treatment.obs["day"] == 0, arm="drug")
    expected = table.query("arm == 'drug' and time == 0")["effect"].item()
    assert mf.get.jacobian(treatment)["effect"].item() == pytest.approx(expected, rel=1e-3)


def test_too_many_genes_are_rejected(treatment, assert_raises_without_mutation):
    with assert_raises_without_mutation(treatment, ValueError, "at most 200 genes"):
        mf.tl.jacobian(treatment, treatment.var_names)
