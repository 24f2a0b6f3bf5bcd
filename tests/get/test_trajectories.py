import numpy as np

import mioflow_sc as mf


def test_paths_start_at_cells_and_stay_in_lane(fitted_two_lineages):
    paths = mf.get.trajectories(fitted_two_lineages, "Rise", groupby="lane")
    stored = fitted_two_lineages.uns["mioflow"]["trajectories"]
    np.testing.assert_array_equal(paths.obsm["X_gae"].reshape(stored.shape), stored)

    cells, start = (
        fitted_two_lineages[paths.obs["start_cell"].astype(str)[:60]],
        paths[paths.obs["time"] == 0],
    )
    np.testing.assert_allclose(start.obsm["X_pca"], cells.obsm["X_pca"], atol=1e-4)
    assert start.obs["group"].tolist() == cells.obs["lane"].tolist()
    assert np.array_equal(paths.obsm["X_pca"][:, 1] > 0, paths.obs["group"] == "upper")
    np.testing.assert_allclose(paths.X[:, 0], 1 + paths.obsm["X_pca"][:, 0], atol=0.1)


def test_lineage_paths_average_to_lineage_trends(fitted_two_lineages):
    paths = mf.get.trajectories(fitted_two_lineages, "Noise", groupby="lane")
    totals = paths.obs.assign(total=paths.obs["weight"] * paths.X[:, 0])
    totals = totals.groupby(["group", "time"], observed=True)[["total", "weight"]].sum()
    trends = mf.get.gene_trends(fitted_two_lineages, "Noise", groupby="lane")
    np.testing.assert_allclose(totals["total"] / totals["weight"], trends["mean"], atol=1e-5)
    assert paths.X.min() >= 0


def test_paths_are_separate_per_arm(treatment):
    obs = mf.get.trajectories(treatment).obs
    assert (obs.groupby("path")["arm"].nunique() == 1).all()
    assert not obs.duplicated(["path", "time"]).any()
    assert set(obs["arm"]) == {"control", "drug"}
