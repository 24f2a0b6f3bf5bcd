"""A file of format 1 opens, and reproduces the numbers recorded when it was written."""

import json
import re
import runpy
from collections.abc import Mapping
from pathlib import Path

import anndata
import numpy as np
import pytest
import scanpy as sc

import mioflow_sc as mf
from mioflow_sc._adata.store.genes import read_genes
from mioflow_sc._adata.store.serialization import FORMATS, read_record, write_record
from mioflow_sc._analysis.fitted_model import load_model

DATA_DIRECTORY = Path(__file__).parent
RECORDED = json.loads((DATA_DIRECTORY / "format_1.json").read_text())
GENES = ["Rise", "Upper"]
# Recorded from the regression alone, whereas `get.gene_trends` corrects it to the measured means.
UNCORRECTED_TRENDS = {"trends", "spread", "arms", "refits"}
# The keys of a format-1 network that the migration renames or pads. The recorded predictions
# verify their values.
CONVERTED_KEYS = re.compile(r"/flow/(centre|clock/|field/(offsets|velocity/))|^/params/diffusion$")
SETTINGS = mf.tl.FlowSettings(warm_start_steps=20, local_steps=1, global_steps=1, n_paths=20)
TOOLS = {
    "compare_conditions": {"reference": "control", "unit": "cell", "key": "arms"},
    "compare_lineages": {"groupby": "lane", "group": "B"},
    "condensation": {},
    "decode_genes": {},
    "diffusion_map": {"n_comps": 2},
    "fates": {"groupby": "lane"},
    "gene_modules": {},
    "holdout": {"time_key": "day", "settings": SETTINGS},
    "jacobian": {"genes": GENES},
    "mioflow": {"time_key": "day", "settings": SETTINGS, "key_added": "refit"},
    "perturb": {"genes": {"Upper": 5.0}, "groupby": "lane"},
    "phate": {},
    "phate_ingest": {"reference": None},
    "predict": {"to": 2, "genes": GENES},
    "rank_genes": {"groupby": "lane"},
    "time_coupled_diffmap": {"n_comps": 2},
    "velocity": {},
}
RELEASED_KINDS = {
    *("autoencoder", "flow", "genes", "holdout", "fates", "rankings", "perturbation"),
    *("jacobian", "velocity", "spectral", "phate", "hierarchy"),
}


@pytest.fixture(scope="module")
def adata():
    return anndata.read_h5ad(DATA_DIRECTORY / "format_1.h5ad")


def iter_records(uns):
    """Yield the key, the part (or None) and the plain dict of each stored record."""
    for key, plain in uns.items():
        for part, value in [(None, plain), *plain.items()]:
            if isinstance(value, Mapping) and "format_version" in value:
                yield key, part, value


def get_plotted_values(axes):
    """Return the coordinates of all lines, markers and bars as one flat array."""
    arrays = []
    for ax in np.ravel(axes):
        arrays += [line.get_xydata() for line in ax.lines]
        arrays += [collection.get_offsets() for collection in ax.collections]
        arrays += [bar.datavalues for bar in ax.containers]
    return np.concatenate([np.ravel(array) for array in arrays])


def assert_all_plotted(expected, axes):
    errors = np.abs(np.ravel(expected)[:, None] - get_plotted_values(axes))
    assert np.nanmin(errors, axis=1).max() < 1e-6


def assert_matches_record(name, values):
    """Compare with the recorded numbers, which are 12 evenly spaced entries of `values`."""
    values = np.ravel(values)
    actual = values[np.linspace(0, len(values) - 1, 12).astype(int)]
    np.testing.assert_allclose(actual, RECORDED[name], rtol=1e-3, atol=1e-3, err_msg=name)


def decode_paths(fit, key, paths):
    """Return the stored regression on `paths`, shape (n_genes, n_times, n_paths)."""
    regression = read_genes(fit.adata, key).regression
    values = [regression.predict(points, np.arange(2)) for points in fit.decode_trajectories(paths)]
    return np.transpose(values, (2, 0, 1))


def average_paths(values, weights):
    return (values * weights).sum(axis=-1) / weights.sum(axis=-1)


def test_readers_reproduce_recorded_numbers(adata):
    actual = runpy.run_path(str(DATA_DIRECTORY / "write_format_1.py"))["read_numbers"](adata)
    assert actual.keys() == RECORDED.keys()
    for name in sorted(RECORDED.keys() - UNCORRECTED_TRENDS):
        assert_matches_record(name, actual[name])


def test_regression_on_stored_paths_reproduces_recorded_trends(adata):
    fit = load_model(adata, "mioflow")
    paths = fit.get_trajectories(fit.design.get_arm())
    groups = fit.assign_trajectory_groups(paths, "lane", "end")
    values = decode_paths(fit, "mioflow", paths)
    lanes = [(values[..., m], paths.weights[:, m]) for m in map(groups.mask, groups.names)]
    assert_matches_record("trends", [average_paths(*lane) for lane in lanes])
    quantiles = [
        np.quantile(v, 0.9, axis=-1, weights=np.broadcast_to(w, v.shape), method="inverted_cdf")
        for v, w in lanes
    ]
    assert_matches_record("spread", quantiles)


def test_migrated_ensemble_reproduces_recorded_band(adata):
    fit = load_model(adata, "arms")
    means = np.array(
        [
            [
                average_paths(decode_paths(fit, "arms", paths), paths.weights)
                for paths in [fit.get_trajectories(arm), *fit.simulate_ensemble(arm)]
            ]
            for arm in fit.design.arms
        ]
    )
    assert_matches_record("arms", means[:, 0])
    assert_matches_record("refits", means[:, 0] + 2 * means[:, 1:].std(axis=1, ddof=1))


def test_lineage_trends_pass_through_measured_means(adata):
    cells = sc.get.obs_df(adata, [*GENES, "lane"]).assign(time=np.repeat([0.0, 1, 3], 40))
    expected = cells.groupby(["lane", "time"], observed=True).mean()
    trends = mf.get.gene_trends(adata, GENES, groupby="lane")
    actual = trends.pivot(index=["group", "time"], columns="gene", values="mean")
    np.testing.assert_allclose(actual.loc[list(expected.index)], expected, atol=1e-3)


@pytest.mark.parametrize("arm", ["control", "drug"])
def test_arm_trends_pass_through_measured_means(arm, adata):
    cells = sc.get.obs_df(adata, GENES).assign(time=np.repeat([0.0, 1, 3], 40))
    expected = cells[adata.obs["condition"].isin(["start", arm])].groupby("time").mean()
    trends = mf.get.gene_trends(adata, GENES, key="arms").query("arm == @arm")
    actual = trends.pivot(index="time", columns="gene", values="mean")
    np.testing.assert_allclose(actual.loc[expected.index], expected, atol=1e-5)
    assert (trends["model_lower"] < trends["mean"]).all()
    assert (trends["mean"] < trends["model_upper"]).all()


def test_subset_keeps_its_trends(adata):
    actual = mf.get.gene_trends(adata[:60], GENES)
    np.testing.assert_allclose(actual["mean"], mf.get.gene_trends(adata, GENES)["mean"], atol=1e-5)


def test_every_tool_is_listed():
    assert set(TOOLS) == {name for name in mf.tl.__all__ if name.islower()}


@pytest.mark.parametrize("tool", TOOLS)
def test_tool_runs_and_keeps_stored_results(tool, adata, assert_same):
    copy = adata.copy()
    arguments = TOOLS[tool] | ({"reference": adata} if tool == "phate_ingest" else {})
    getattr(mf.tl, tool)(copy, **arguments)
    assert_same(mf.get.trajectories(copy), mf.get.trajectories(adata))
    if tool != "fates":
        assert_same(mf.get.fates(copy), mf.get.fates(adata))
    if tool != "rank_genes":
        assert_same(mf.get.ranked_genes(copy, "fate"), mf.get.ranked_genes(adata, "fate"))


def test_readers_return_stored_arrays(adata):
    stored = adata.uns["mioflow"]
    paths = mf.get.trajectories(adata)
    np.testing.assert_array_equal(paths.obsm["X_gae"].ravel(), stored["trajectories"].ravel())
    np.testing.assert_array_equal(paths.obs["weight"], stored["weights"].ravel())
    initial = adata.obsm["mioflow_fates"][adata.obs["day"] == "D0"]
    expected = initial.groupby(adata.obs["lane"], observed=True).mean().to_numpy().ravel()
    np.testing.assert_allclose(mf.get.fates(adata).query("time == 0")["probability"], expected)
    criteria = stored["rank_genes"]["rankings"]["by"].unique()
    effects = np.concatenate([mf.get.ranked_genes(adata, by)["effect"] for by in criteria])
    np.testing.assert_array_equal(np.sort(effects), np.sort(stored["rank_genes"]["effects"], None))


def test_holdout_plot_shows_stored_scores(adata):
    scores = adata.uns["mioflow_holdout"]["table"].query("method == 'MIOFlow'")["w1"]
    assert_all_plotted(scores, mf.pl.holdout(adata, metrics="w1", show=False))


def test_loss_plot_shows_stored_losses(adata):
    assert_all_plotted(adata.uns["X_gae"]["distance_loss"], mf.pl.losses(adata, show=False))


def test_growth_plot_shows_stored_rates(adata):
    medians = adata.obs.groupby("day", observed=True)["mioflow_growth"].median()
    assert_all_plotted(medians, mf.pl.growth(adata, show=False))


def test_condensation_plot_shows_stored_cluster_sizes(adata):
    level = adata.obs["condensation"]
    table = adata.obsm["condensation"]
    column = next(name for name in table if table[name].nunique() == level.nunique())
    ax = mf.pl.condensation(adata, levels=column, show=False)
    heights = np.array([patch.get_height() for patch in ax.patches])
    expected = np.sort(table[column].value_counts(normalize=True))
    np.testing.assert_allclose(np.sort(heights / heights.sum()), expected)


def test_velocity_plot_shows_stored_directions(adata):
    """Each arrow is parallel to the stored velocity of the cell nearest to it."""
    stored = adata.obsm["mioflow_velocity_pca"][:, :2]
    arrows = mf.pl.velocity(adata, basis="pca", show=False).collections[-1]
    distances = np.linalg.norm(arrows.get_offsets()[:, None] - adata.obsm["X_pca"][:, :2], axis=2)
    expected = stored[distances.argmin(axis=1)]
    actual = np.c_[arrows.U, arrows.V]
    cosines = (actual * expected).sum(axis=1) / np.hypot(*actual.T) / np.hypot(*expected.T)
    assert len(cosines) >= 3
    assert cosines.min() > 0.99


def test_file_holds_every_released_kind(adata):
    stored = {(plain["kind"], plain["format_version"]) for *_, plain in iter_records(adata.uns)}
    assert stored == {(kind, 1) for kind in RELEASED_KINDS}


def test_decoding_and_encoding_preserve_every_stored_value(adata, flatten_arrays):
    assert mf.tl.__all__  # importing the tools registers every format
    record_types = {record_format.kind: cls for cls, record_format in FORMATS.items()}
    for key, part, plain in iter_records(adata.uns):
        record = read_record(adata, key, record_types[plain["kind"]], call="", part=part)
        target = anndata.AnnData()
        write_record(target, "record", record)
        actual = flatten_arrays(target.uns["record"])
        nested = {name for k, name, _ in iter_records(adata.uns) if k == key and part is None}
        replaced = {"format_version", "witnesses", *nested}
        for path, expected in flatten_arrays(
            {k: v for k, v in plain.items() if k not in replaced}
        ).items():
            if path.endswith("/columns"):  # a migration may add columns to a table
                assert set(expected) <= set(actual[path])
            elif not CONVERTED_KEYS.search(path):
                np.testing.assert_array_equal(
                    actual[path], expected, err_msg=f"{key} {part} {path}"
                )
