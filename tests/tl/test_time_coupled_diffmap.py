import numpy as np
import pytest
from anndata import AnnData

import mioflow_sc as mf


def simulate_barbell(necks):
    """Return the same points on a surface of revolution, with one neck position for each time."""
    x, angle = np.random.default_rng(0).uniform([-3, 0], [3, 2 * np.pi], (1000, 2)).T
    obsm = {}
    for time, neck in enumerate(necks):
        radius = np.sqrt(1 - (x / 3) ** 2) * (1 - 0.92 * np.exp(-(((x - neck) / 0.7) ** 2)))
        obsm[f"t{time}"] = np.c_[x, radius * np.cos(angle), radius * np.sin(angle)]
    return AnnData(obsm=obsm)


def find_transition(adata):
    """Return the axial position at which the first coordinate is at the middle of its range."""
    x, first = adata.obsm["t0"][:, 0], adata.obsm["X_tcdm"][:, 0]
    return np.median(x[np.argsort(np.abs(first - (first.min() + first.max()) / 2))[:20]])


def test_a_static_geometry_gives_the_diffusion_map():
    tree = mf.datasets.branching_tree(500)
    mf.tl.time_coupled_diffmap(tree, ["X"] * 3, n_comps=8)
    mf.tl.diffusion_map(tree, use_rep="X", diffusion_time=3, n_comps=8)
    np.testing.assert_allclose(tree.obsm["X_tcdm"], tree.obsm["X_dm"], atol=1e-4)
    np.testing.assert_allclose(tree.uns["X_tcdm"]["spectrum"], tree.uns["X_dm"]["spectrum"] ** 3)


def test_the_map_follows_a_deforming_barbell():
    adata = simulate_barbell([-1, -1, -1, -0.5, 0, 0.5, *[1] * 6])
    keys, transitions = list(adata.obsm), []
    for times in (keys[:3], keys[:5], keys[:7], keys, keys[-2:]):
        mf.tl.time_coupled_diffmap(adata, times, n_comps=2)
        transitions.append(find_transition(adata))
    start, middle, after_move, end, without_history = transitions
    np.testing.assert_allclose([start, middle, end], [-1, 0, 1], atol=0.25)
    assert after_move < without_history - 0.25


@pytest.mark.parametrize("use_reps", [["X"], []])
def test_fewer_than_two_times_raise(use_reps):
    with pytest.raises(ValueError, match="two or more times"):
        mf.tl.time_coupled_diffmap(mf.datasets.branching_tree(20), use_reps)


@pytest.fixture(scope="module")
def bifurcation():
    """A fitted time course with two conditions, in which a line of cells splits in two."""
    rng = np.random.default_rng(0)
    day, offset = np.repeat([0, 1, 2], 200), rng.uniform(-1, 1, 600)
    points = np.c_[2.0 * day, offset + day * np.sign(offset)] + rng.normal(0, 0.05, (600, 2))
    drug = np.where(day == 0, "none", rng.choice(["a", "b"], 600))
    adata = AnnData(obsm={"X_pca": points})
    adata.obs = adata.obs.assign(day=day, drug=drug, offset=offset)
    settings = mf.tl.FlowSettings(warm_start_steps=300, local_steps=2, global_steps=2, n_paths=60)
    mf.tl.mioflow(
        adata, "day", use_rep="X_pca", condition_key="drug", baseline="none", settings=settings
    )
    return adata


def test_a_flow_joins_cells_of_one_lineage_across_times(bifurcation):
    adata = mf.tl.time_coupled_diffmap(bifurcation, arm="a", copy=True)
    first, obs = adata.obsm["X_tcdm"][:, 0], adata.obs
    np.testing.assert_array_equal(np.isnan(first), obs["drug"] == "b")
    # Time is the longest axis of the snapshots; the first coordinate encodes the lineage instead.
    is_committed = (obs["drug"] != "b") & (obs["offset"].abs() > 0.2)
    assert abs(np.mean(np.sign(first[is_committed]) * np.sign(obs["offset"][is_committed]))) > 0.95
    assert abs(np.corrcoef(first[is_committed], obs["day"][is_committed])[0, 1]) < 0.2


def test_a_missing_flow_or_arm_is_named(bifurcation):
    with pytest.raises(ValueError, match="arm="):
        mf.tl.time_coupled_diffmap(bifurcation)
    with pytest.raises(KeyError, match=r"mf.tl.mioflow"):
        mf.tl.time_coupled_diffmap(mf.datasets.branching_tree(20))
