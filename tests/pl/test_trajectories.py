import anndata as ad
import dask.array
import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import mioflow_sc as mf
from mioflow_sc.pl._draw import scatter


def plot_trajectories(adata, **options):
    return mf.pl.trajectories(adata, show=False, **options)


@pytest.fixture
def get_mean_segments(get_artists):
    """Return a function that lists the segments of all mean paths, shape (n_segments, 2, 2)."""
    return lambda ax: np.vstack([lines.get_segments() for lines in get_artists(ax, "mean_paths")])


@pytest.mark.parametrize("basis", ["X_gae", "X_pca"])
def test_mean_and_single_paths_are_exact_in_fitted_spaces(differentiation, get_artists, basis):
    ax = plot_trajectories(differentiation, basis=basis, components=(3, 1), n_lineages=1)
    table = mf.get.trajectories(differentiation)
    coordinates = table.obsm[basis][:, [2, 0]]
    weights = table.obs["weight"].to_numpy()
    masks = [(table.obs["time"] == time).to_numpy() for time in np.unique(table.obs["time"])]
    expected = [np.average(coordinates[mask], axis=0, weights=weights[mask]) for mask in masks]
    (mean_path,) = get_artists(ax, "mean_paths")
    np.testing.assert_allclose(np.array(mean_path.get_segments())[:, 1], expected[1:], atol=1e-3)

    distances, indices = KDTree(coordinates).query(get_artists(ax, "paths")[0].get_segments())
    assert distances.shape == (24, len(masks))
    assert distances.max() < 1e-4
    assert (np.diff(table.obs["time"].to_numpy()[indices]) > 0).all()


def test_default_draws_one_directed_mean_path_per_lineage(fitted_two_lineages, get_artists):
    ax = plot_trajectories(fitted_two_lineages)
    ends = sorted(
        lines.get_segments()[-1][1].tolist()[::-1] for lines in get_artists(ax, "mean_paths")
    )
    np.testing.assert_allclose(ends, [[-2, 4], [2, 4]], atol=0.4)
    assert len(ax.patches) == 2
    for arrowhead in ax.patches:
        assert arrowhead.get_path().get_extents().x1 > np.max(ends)


def test_default_lineages_match_simulated_fates(differentiation, get_artists):
    ax = plot_trajectories(differentiation, basis="pca", components=(2, 3))
    ends = [lines.get_segments()[-1][1] for lines in get_artists(ax, "mean_paths")]
    final = differentiation[differentiation.obs["day"] == 9]
    _, indices = KDTree(final.obsm["X_pca"][:, 1:3]).query(ends)
    assert sorted(final.obs["true_fate"].iloc[indices]) == sorted(set(final.obs["true_fate"]))


def test_outlines_contrast_with_light_and_dark_lineage_colors(fitted_two_lineages, get_artists):
    fitted_two_lineages.uns["lane_colors"] = ["#f0e442", "#000000"]
    ax = plot_trajectories(fitted_two_lineages, groupby="lane")
    pairs = zip(get_artists(ax, "mean_paths"), get_artists(ax, "outlines"), strict=True)
    for line, outline in pairs:
        assert np.abs(line.get_colors() - outline.get_colors()).max() > 0.7
        assert (np.array(outline.get_linewidths()) > line.get_linewidths()).all()
    assert len(ax.patches) == 2


def test_mean_path_narrows_as_weight_decays(fitted_two_lineages, get_artists):
    record = fitted_two_lineages.uns["mioflow"]
    is_upper = record["start_inputs"][:, 1] > 0
    record["weights"] = np.where(is_upper, np.exp(-record["times"])[:, None], 1.0)
    upper, lower = get_artists(plot_trajectories(fitted_two_lineages), "mean_paths")
    assert upper.get_segments()[0][0, 1] > 0
    assert upper.get_linewidths()[-1] < upper.get_linewidths()[0] / 2
    assert lower.get_linewidths()[-1] > lower.get_linewidths()[0]


def test_single_paths_that_leave_the_cells_are_drawn_last(fitted_two_lineages, get_artists):
    fitted_two_lineages.uns["mioflow"]["trajectories"][5, ::3, 0] += 100

    def count_excursions(n_paths):
        ax = plot_trajectories(fitted_two_lineages, basis="gae", n_paths=n_paths)
        assert ax.get_xlim()[1] < 90
        return sum(path[:, 0].max() > 90 for path in get_artists(ax, "paths")[0].get_segments())

    assert [count_excursions(n_paths) for n_paths in (0, 20, 60)] == [0, 0, 20]


def test_color_list_creates_panel_per_key_and_condition(treatment):
    axes = plot_trajectories(treatment, color=["state", "Resist1"])
    assert [ax.get_title() for ax in axes] == ["control", "drug"] * 2
    assert axes[1].get_legend().get_title().get_text() == "state"
    assert axes[3].child_axes[0].get_ylabel() == "Resist1 (.X)"


def test_gene_symbols_default_to_those_of_decode_genes(fitted_two_lineages):
    fitted_two_lineages.var["symbol"] = fitted_two_lineages.var_names.str.upper()
    mf.tl.decode_genes(fitted_two_lineages, gene_symbols="symbol")
    assert (
        plot_trajectories(fitted_two_lineages, color="RISE").child_axes[0].get_ylabel()
        == "RISE (.X)"
    )


def test_projection_onto_copy_of_input_matches_exact_paths(differentiation, get_mean_segments):
    differentiation.obsm["X_umap"] = differentiation.obsm["X_pca"][:, :2].copy()
    projected, exact = (
        plot_trajectories(differentiation),
        plot_trajectories(differentiation, basis="pca"),
    )
    assert projected.get_xlabel() == "UMAP 1"
    distances = KDTree(get_mean_segments(exact)[:, 0]).query(get_mean_segments(projected)[:, 0])[0]
    assert np.median(distances) < 0.02 * np.ptp(differentiation.obsm["X_umap"])


def test_small_group_with_special_characters_is_drawn(
    differentiation, get_artists, get_legend_texts
):
    rare = differentiation.obs_names == differentiation.uns["mioflow"]["start_cells"][7]
    differentiation.obs["$k^$"] = np.where(rare, "_NK/T $é^$", "common")
    differentiation.uns["$k^$_colors"] = ["#ff0000", "#0000ff"]
    ax = plot_trajectories(differentiation, groupby="$k^$", at="start", n_paths=5)
    assert get_legend_texts(ax) == ["_NK/T $é^$", "common"]
    colors = {to_hex(lines.get_colors()[0]) for lines in get_artists(ax, "mean_paths")}
    assert colors == {"#ff0000", "#0000ff"}


def test_conditions_get_separate_panels_unless_grouped(treatment, get_artists):
    axes = plot_trajectories(treatment, basis="pca")
    assert [ax.get_title() for ax in axes] == ["control", "drug"]
    assert axes[0].get_xlim() == axes[1].get_xlim()
    expected = treatment.obsm["X_pca"][treatment.obs["condition"] != "control", 0]
    assert np.array_equal(
        np.sort(get_artists(axes[1], "cells")[0].get_offsets()[:, 0]), np.sort(expected)
    )
    assert len(get_artists(plot_trajectories(treatment, groupby="condition"), "paths")) == 2
    assert plot_trajectories(treatment, arm="drug").get_title() == "drug"


@pytest.mark.parametrize(
    ("options", "factor"), [({}, 2), ({"use_raw": False}, 1), ({"layer": "triple"}, 3)]
)
def test_gene_source_matches_scanpy(differentiation, get_artists, options, factor):
    values = differentiation[:, "Wave5"].X.toarray()[:, 0]
    differentiation.var["symbol"] = "$" + differentiation.var_names
    differentiation.layers["triple"] = 3 * differentiation.X
    differentiation.raw = ad.AnnData(2 * differentiation.X, var=differentiation.var)
    ax = plot_trajectories(differentiation, color="$Wave5", gene_symbols="symbol", **options)
    assert ax.child_axes[0].get_ylim() == pytest.approx((0, factor * values.max()))
    on_top = get_artists(ax, "cells")[0].get_offsets()[-1]
    assert np.array_equal(on_top, differentiation.obsm["X_pca"][values.argmax(), :2])


@pytest.mark.slow
def test_backed_and_dask_inputs_give_same_subsample(
    differentiation, get_artists, tmp_path, monkeypatch
):
    monkeypatch.setattr(scatter, "MAX_CELLS", 200)
    monkeypatch.setattr(scatter, "MIN_CELLS_PER_TIME", 50)
    differentiation.write_h5ad(tmp_path / "fit.h5ad")
    lazy, backed = differentiation.copy(), ad.read_h5ad(tmp_path / "fit.h5ad", backed="r")
    lazy.X = dask.array.from_array(lazy.X.toarray(), chunks=(700, -1))
    lazy.obsm["X_pca"] = dask.array.from_array(lazy.obsm["X_pca"], chunks=(700, -1))
    first, *others = (
        get_artists(plot_trajectories(artist, color="Stem1"), "cells")[0]
        for artist in (differentiation, lazy, backed)
    )
    backed.file.close()
    assert len(first.get_offsets()) == 6 * 50
    assert first.get_rasterized()
    for cells in others:
        assert np.array_equal(cells.get_offsets(), first.get_offsets())
        assert np.array_equal(cells.get_facecolors(), first.get_facecolors())


@pytest.mark.slow
def test_reordering_preserves_paths_and_subsetting_requires_exact_basis(
    differentiation, get_mean_segments
):
    differentiation.obsm["X_umap"] = np.tanh(differentiation.obsm["X_pca"][:, :2] / 5)
    reordered, subset = differentiation[::-1], differentiation[::2]
    np.testing.assert_allclose(
        get_mean_segments(plot_trajectories(reordered)),
        get_mean_segments(plot_trajectories(differentiation)),
    )
    assert np.array_equal(
        *(get_mean_segments(plot_trajectories(a, basis="pca")) for a in (subset, differentiation))
    )
    with pytest.raises(ValueError, match="before subsetting"):
        plot_trajectories(subset)


def test_adata_and_rcparams_are_unchanged(differentiation):
    before = set(differentiation.uns), dict(mpl.rcParams)
    ax = Figure().subplots()
    assert mf.pl.trajectories(differentiation, color="day", ax=ax) is ax
    assert (set(differentiation.uns), dict(mpl.rcParams)) == before


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"basis": "umap"}, KeyError, "sc.tl.umap"),
        ({"color": "stem1"}, KeyError, "Did you mean 'Stem1'"),
        ({"color": "celltype"}, KeyError, "Did you mean 'cell_type'"),
        ({"components": (0, 1)}, ValueError, "from 1 to 20"),
        ({"n_paths": -1}, ValueError, "`n_paths`"),
        ({"n_lineages": 2, "groupby": "cell_type"}, ValueError, "Remove `n_lineages=2`"),
        ({"color": []}, ValueError, "one or more values in `color`"),
        ({"save": 3}, TypeError, "`save`"),
        ({"arm": "drug"}, KeyError, "fitted arms"),
        ({"ax": []}, ValueError, "Expected 1 axes"),
    ],
)
def test_invalid_arguments_raise(differentiation, options, error, message):
    with pytest.raises(error, match=message):
        plot_trajectories(differentiation, **options)
