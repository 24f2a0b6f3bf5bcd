import numpy as np
import pytest
from anndata import AnnData
from matplotlib.colors import to_hex

import mioflow_sc as mf


def plot_trends(adata, genes, **options):
    return mf.pl.gene_trends(adata, genes, show=False, **options)


def assert_band_matches(band, table, lower, upper):
    x, y = band.get_paths()[0].vertices.T
    edges = [(y[x == time].min(), y[x == time].max()) for time in table["time"]]
    np.testing.assert_allclose(edges, table[[lower, upper]], atol=1e-5)


def test_lines_and_bands_match_table(differentiation, get_artists, get_legend_texts):
    axes = plot_trends(differentiation, ["Wave5", "NeuronLate1"], groupby="true_fate")
    table = mf.get.gene_trends(differentiation, "NeuronLate1", groupby="true_fate")
    ax, colors = axes[1], differentiation.uns["true_fate_colors"]
    groups = [rows for _, rows in table.groupby("group", sort=False)]
    for line, band, rows, color in zip(
        ax.lines, get_artists(ax, "spread"), groups, colors, strict=True
    ):
        np.testing.assert_allclose(line.get_xydata(), rows[["time", "mean"]], atol=1e-5)
        assert_band_matches(band, rows, "lower", "upper")
        assert to_hex(line.get_color()) == to_hex(color)
    assert ax.get_title("left") == "NeuronLate1"
    assert (ax.get_xlabel(), axes[0].get_ylabel()) == ("Time (days)", "Expression (.X)")
    assert ax.get_xticks().tolist() == [0, 1, 3, 4, 6, 9]
    assert "10th to 90th\npercentile of paths" in get_legend_texts(ax)


def test_conditions_share_panel_with_point_per_replicate(treatment, get_artists, get_legend_texts):
    (ax,) = plot_trends(treatment, "Resist1")
    assert get_legend_texts(ax)[:2] == ["control", "drug"]
    cells = treatment.obs.assign(value=treatment[:, "Resist1"].X.toarray()[:, 0])
    cells = cells[cells["condition"] != "control"]
    truth = cells.groupby("sample", observed=True)[["day", "value"]].mean()
    points = np.array(get_artists(ax, "observed")[1].get_offsets())
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(truth, axis=0), rtol=1e-4)


def test_groupby_creates_panel_per_condition_with_shared_y_axis(treatment):
    control, drug = plot_trends(treatment, "Resist1", groupby="state")
    assert drug.get_title("left") == "Resist1, drug"
    low, high = control.get_ylim()
    assert drug.get_ylim() == (low, high)
    assert all(low < ax.dataLim.y0 and ax.dataLim.y1 < high for ax in (control, drug))


def test_confidence_band_is_hatched(differentiation, get_artists, get_legend_texts):
    adata = differentiation
    (ax,) = plot_trends(adata, "Wave5")
    (model,), (spread,) = get_artists(ax, "model"), get_artists(ax, "spread")
    assert_band_matches(model, mf.get.gene_trends(adata, "Wave5"), "model_lower", "model_upper")
    assert model.get_hatch()
    assert not spread.get_hatch()
    assert any("95% band" in text for text in get_legend_texts(ax))


def test_small_group_is_dashed_without_band(differentiation, get_artists, get_legend_texts):
    starts = differentiation.uns["mioflow"]["start_cells"]
    rare = differentiation.obs_names == starts[0]
    differentiation.obs["kind"] = np.where(rare, "_NK/T $é^$", "common")
    differentiation.var["symbol"] = "$" + differentiation.var_names + "^$"
    (ax,) = plot_trends(
        differentiation, "$Wave5^$", groupby="kind", at="start", gene_symbols="symbol"
    )
    assert [line.get_linestyle() for line in ax.lines] == ["--", "-"]
    assert len(get_artists(ax, "spread")) == 1
    assert get_legend_texts(ax)[0].startswith(f"_NK/T $é^$ ({(starts == starts[0]).sum()} path")
    assert ax.get_title("left") == "$Wave5^$"


@pytest.mark.parametrize(
    ("spread", "n_shaded", "n_hatched"), [(None, 0, 0), (False, 0, 5), (True, 5, 5)]
)
def test_five_lines_have_bands_only_on_request(
    spread, n_shaded, n_hatched, differentiation, get_artists, get_legend_texts
):
    differentiation.obs["fifth"] = np.arange(differentiation.n_obs) % 5
    (ax,) = plot_trends(differentiation, "Stem1", groupby="fifth", at="start", spread=spread)
    assert (len(ax.lines), len(get_artists(ax, "spread"))) == (5, n_shaded)
    assert len(get_artists(ax, "model")) == n_hatched
    assert ("95% band of the mean" in get_legend_texts(ax)) == bool(n_hatched)


def test_band_of_small_group_does_not_set_y_limits(differentiation, get_artists):
    starts = differentiation.uns["mioflow"]["start_cells"]
    differentiation.obs["is_rare"] = differentiation.obs_names == starts[0]
    table = mf.get.gene_trends(differentiation, "Stem1", groupby="is_rare", at="start")
    (ax,) = plot_trends(differentiation, "Stem1", groupby="is_rare", at="start")
    common = table[table["n_paths"] >= 20]
    expected = max(table["mean"].max(), common[["upper", "model_upper"]].max(axis=None))
    assert table["model_upper"].max() > 1.1 * expected
    assert ax.dataLim.y1 == pytest.approx(expected, rel=1e-4)
    assert len(get_artists(ax, "model")) == 2


def test_too_many_panels_raise(differentiation):
    with pytest.raises(ValueError, match="fewer values in `genes`"):
        plot_trends(differentiation, differentiation.var_names)


def test_poor_fit_marks_missed_means_but_not_counting_noise(run_mioflow):
    rng = np.random.default_rng(0)
    times = np.repeat([0, 1, 2], 300)
    # The state is stationary, so it cannot explain gene 0, which increases with time.
    counts = np.c_[rng.poisson(times), rng.poisson(0.03, (len(times), 7))]
    adata = AnnData(counts.astype(np.float32), obsm={"X_pca": rng.normal(size=(len(times), 2))})
    adata.obs["time"] = times
    mf.tl.decode_genes(run_mioflow(adata))
    missed, *sparse = (ax.get_title("right") for ax in plot_trends(adata, adata.var_names))
    assert "poor fit" in missed
    assert all(title.startswith("R² 0.0") and "poor fit" not in title for title in sparse)


def test_observed_points_are_split_by_lineage(fitted_two_lineages, get_artists, get_legend_texts):
    fitted_two_lineages.uns["lane_colors"] = ["#ff0000", "#0000ff"]
    (ax,) = plot_trends(fitted_two_lineages, "Upper", groupby="lane")
    (points,) = get_artists(ax, "observed")
    expected = np.c_[np.tile([0, 1, 2, 4], 2), np.repeat([0, 3], 4)]
    np.testing.assert_allclose(points.get_offsets(), expected, atol=1e-3)
    assert list(map(to_hex, points.get_facecolors())) == ["#ff0000"] * 4 + ["#0000ff"] * 4
    assert get_legend_texts(ax)[-1] == "Observed mean"
    assert "poor fit" not in ax.get_title("right")


def test_each_panel_names_the_source_of_its_values(fitted_two_lineages):
    fitted_two_lineages.obs["score"] = fitted_two_lineages.obsm["X_pca"][:, 0]
    axes = plot_trends(fitted_two_lineages, ["score", "Rise"])
    assert [ax.get_ylabel() for ax in axes] == ["Value (.obs)", "Expression (.X)"]
