"""Input handling that the four diffusion-geometry tools share."""

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import mioflow_sc as mf

KEYS = {
    "diffusion_map": "X_dm",
    "phate": "X_phate",
    "time_coupled_diffmap": "X_tcdm",
    "condensation": "condensation",
}


@pytest.fixture(params=KEYS)
def tool(request):
    return request.param


@pytest.fixture
def points():
    return mf.datasets.branching_tree(150, n_dims=12, noise=0.1).X.astype(float)


def run_tool(tool, adata, **options):
    if tool == "time_coupled_diffmap":
        return mf.tl.time_coupled_diffmap(adata, ["X_pca", "X_pca"], **options)
    return getattr(mf.tl, tool)(adata, **options)


def compute_result(tool, data, **options):
    adata = data if isinstance(data, AnnData) else AnnData(obsm={"X_pca": data})
    return np.asarray(run_tool(tool, adata, copy=True, **options).obsm[KEYS[tool]], float)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-3 * np.abs(expected).max())


def test_result_is_invariant_to_unit_origin_and_storage(tool, points):
    options = {"n_landmarks": 60} if tool in ("phate", "condensation") else {}
    expected = compute_result(tool, points, **options)
    padded = np.c_[points, np.ones(len(points))]
    for equivalent in (
        1e-4 * points,
        1e4 * points,
        points + 1e3,
        padded,
        sparse.csc_matrix(points),
    ):
        assert_close(compute_result(tool, equivalent, **options), expected)


def test_result_is_invariant_to_cell_order(tool, points):
    adata = AnnData(obsm={"X_pca": points})
    order = np.random.default_rng(0).permutation(len(points))
    np.testing.assert_array_equal(
        compute_result(tool, adata[order]), compute_result(tool, adata)[order]
    )


def test_duplicates_count_once(tool, points):
    rows = np.r_[np.arange(len(points)), np.zeros(100, int)]
    actual = compute_result(tool, points[rows])
    np.testing.assert_array_equal(actual, actual[rows])
    if tool != "condensation":
        assert_close(actual[: len(points)], compute_result(tool, points))


def test_connected_components_are_separated_and_logged(tool, points, caplog):
    actual = compute_result(tool, np.r_[points, points + 1e3])
    one, other = np.split(actual[:, -2] if tool == "condensation" else actual[:, 0], 2)
    assert one.max() < other.min() or other.max() < one.min()
    assert ("2 connected components" in caplog.text) == (tool != "condensation")


@pytest.mark.parametrize(("n_cells", "n_dims"), [(3, 12), (4, 1), (7, 12), (40, 1)])
@pytest.mark.parametrize("dtype", [np.float16, int])
def test_few_cells_and_dimensions_work(tool, points, n_cells, n_dims, dtype):
    actual = compute_result(tool, (1000 * points[:n_cells, :n_dims]).astype(dtype))
    assert len(actual) == n_cells
    assert np.isfinite(actual).all()


def test_invalid_input_raises_without_mutation(tool, points):
    adata = AnnData(obsm={"X_pca": points})
    with pytest.raises(ValueError, match="`n_neighbors` to be int >= 1"):
        run_tool(tool, adata, n_neighbors=0)
    with pytest.raises(ValueError, match="is the input"):
        run_tool(tool, adata, key_added="X_pca")
    adata.obsm["X_pca"] = np.ones_like(points)
    with pytest.raises(ValueError, match="different coordinates, found 1"):
        run_tool(tool, adata)
    adata.obsm["X_pca"][:2] = np.nan
    with pytest.raises(ValueError, match=r"2 cell\(s\) have NaN"):
        run_tool(tool, adata)
    del adata.obsm["X_pca"]
    with pytest.raises(KeyError, match=r"sc.pp.pca"):
        run_tool(tool, adata)
    assert not adata.uns
    assert not adata.obsm


@pytest.mark.parametrize(
    ("tool", "name", "value"),
    [
        ("diffusion_map", "density_exponent", 1.5),
        ("diffusion_map", "diffusion_time", np.inf),
        ("diffusion_map", "kernel", "cosine"),
        ("phate", "diffusion_time", 0),
        ("phate", "n_comps", 150),
        ("phate", "n_neighbors", 10**9),
        ("condensation", "n_landmarks", 10**6),
    ],
)
def test_invalid_option_is_named_in_the_error(tool, name, value, points):
    with pytest.raises(ValueError, match=f"Expected `{name}`"):
        compute_result(tool, points, **{name: value})


def test_writing_to_a_view_does_not_modify_its_parent(tool, points):
    parent = AnnData(obsm={"X_pca": points})
    view = parent[:50]
    run_tool(tool, view)
    assert KEYS[tool] in view.obsm
    assert list(parent.obsm) == ["X_pca"]
    assert not parent.uns


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_results_round_trip_through_files(points, kind, tmp_path):
    adata = AnnData(obsm={"X_pca": points[:30]})
    for tool in KEYS:
        run_tool(tool, adata)
    getattr(adata, f"write_{kind}")(tmp_path / f"cells.{kind}")
    saved = getattr(anndata, f"read_{kind}")(tmp_path / f"cells.{kind}")
    for key in KEYS.values():
        np.testing.assert_array_equal(saved.obsm[key], adata.obsm[key])
        assert saved.uns[key].keys() == adata.uns[key].keys()
    assert isinstance(saved.obsm["condensation"].dtypes.iloc[0], pd.CategoricalDtype)
