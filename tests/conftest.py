import logging
from collections.abc import Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData

import mioflow_sc as mf
from mioflow_sc.core.arrays.chunks import to_dense


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real time courses, which is not part of the repository."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the real time courses")
    return directory


@pytest.fixture(scope="session", autouse=True)
def _use_agg_backend():
    matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def fast_settings():
    """Fast settings, for tests that do not measure accuracy."""
    return mf.tl.FlowSettings(warm_start_steps=60, local_steps=2, global_steps=2, n_paths=60)


def _preprocess(adata):
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=20)
    mf.pp.gae_embed(adata)
    return adata


@pytest.fixture(scope="session")
def _differentiation():
    adata = _preprocess(mf.datasets.simulate_differentiation())
    mf.tl.mioflow(adata, "day")
    mf.tl.decode_genes(adata)
    return adata


@pytest.fixture
def differentiation(_differentiation):
    """The simulated differentiation after the default calls."""
    return _differentiation.copy()


@pytest.fixture(scope="session")
def _treatment():
    adata = _preprocess(mf.datasets.simulate_treatment())
    mf.tl.mioflow(adata, "day", condition_key="condition", baseline="baseline", sample_key="sample")
    mf.tl.decode_genes(adata)
    return adata


@pytest.fixture
def treatment(_treatment):
    """The simulated treatment, fitted with its two arms and their baseline."""
    return _treatment.copy()


@pytest.fixture(scope="session")
def time_course():
    """A function that makes an AnnData of points, in `obsm["X_pca"]`, and their times."""

    def make(points, times, **columns):
        obs = pd.DataFrame({"time": times, **columns}, index=[f"c{i}" for i in range(len(times))])
        return AnnData(obs=obs, obsm={"X_pca": points})

    return make


@pytest.fixture(scope="session")
def make_two_lineages(time_course):
    """A function that simulates two lanes of cells, which move along the first axis at speed 1.

    `Rise` is 1 + time, `Fall` is 5 - time, `Upper` is 3 in one lane and 0 in the other, and `Noise`
    is independent of the state.
    """

    def make(times=(0, 1, 2, 4), n_cells=60, seed=0):
        rng = np.random.default_rng(seed)
        time = np.repeat(times, n_cells)
        upper = np.arange(len(time)) % 2 == 0
        points = rng.normal(0, 0.15, (len(time), 3)) + np.c_[time, 4 * upper - 2, 0 * time]
        cells = time_course(points, time, lane=pd.Categorical(np.where(upper, "upper", "lower")))
        genes = {
            "Rise": 1 + points[:, 0],
            "Fall": 5 - points[:, 0],
            "Upper": 3.0 * upper,
            "Noise": rng.exponential(size=len(time)),
        }
        values = np.column_stack(list(genes.values())).clip(0).astype(np.float32)
        var = pd.DataFrame(index=list(genes))
        return AnnData(values, obs=cells.obs, var=var, obsm={"X_pca": points})

    return make


@pytest.fixture(scope="session")
def run_gae_embed():
    """`gae_embed` with few steps, for tests that do not measure accuracy."""

    def call(adata, **options):
        return mf.pp.gae_embed(adata, settings=mf.pp.AutoencoderSettings(n_steps=20), **options)

    return call


@pytest.fixture(scope="session")
def run_mioflow(fast_settings):
    """Run `mioflow` with the fast settings and no growth, and return the AnnData."""

    def call(adata, **options):
        defaults = {"use_rep": "X_pca", "growth": False, "settings": fast_settings}
        mf.tl.mioflow(adata, "time", **defaults | options)
        return adata

    return call


@pytest.fixture(scope="session")
def _fitted_two_lineages(make_two_lineages, run_gae_embed):
    adata = make_two_lineages()
    run_gae_embed(adata)
    settings = mf.tl.FlowSettings(warm_start_steps=300, local_steps=2, global_steps=2, n_paths=60)
    mf.tl.mioflow(adata, "time", settings=settings)
    mf.tl.decode_genes(adata)
    return adata


@pytest.fixture
def fitted_two_lineages(_fitted_two_lineages):
    """The lanes with an autoencoder, a flow and a gene regression."""
    return _fitted_two_lineages.copy()


def _iter_arrays(value, path=""):
    if isinstance(value, AnnData):
        slots = "X", "obs", "var", "obsm", "varm", "obsp", "layers", "uns"
        value = {slot: getattr(value, slot) for slot in slots}
    elif isinstance(value, pd.DataFrame):
        value = {"index": value.index, "columns": value.columns, "values": dict(value.items())}
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _iter_arrays(item, f"{path}/{key}")
    elif value is not None:
        array = to_dense(value)
        yield path, array.copy() if array.dtype.kind in "biuf" else array.astype(object).astype(str)


@pytest.fixture(scope="session")
def flatten_arrays():
    """A function that copies every array of an AnnData, table or dictionary, by its path."""
    return lambda value: dict(_iter_arrays(value))


@pytest.fixture(scope="session")
def assert_same(flatten_arrays):
    """A function that compares two results, array by array; exactly, unless given a tolerance."""

    def compare(actual, expected, atol=0):
        actual, expected = flatten_arrays(actual), flatten_arrays(expected)
        assert actual.keys() == expected.keys()
        for path, array in expected.items():
            if array.dtype.kind == "f":
                np.testing.assert_allclose(actual[path], array, rtol=0, atol=atol, err_msg=path)
            else:
                np.testing.assert_array_equal(actual[path], array, err_msg=path)

    return compare


@contextmanager
def _fail_on_training():
    """Fail at the log record "Fitting ...", which each tool emits before it trains."""

    def check_record(record):
        if record.getMessage().startswith("Fitting"):
            pytest.fail(f"Training began: {record.getMessage()}")
        return True

    logger = logging.getLogger("scverse.mioflow_sc")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(check_record)
    try:
        yield
    finally:
        logger.removeFilter(check_record)
        logger.setLevel(level)


@pytest.fixture(scope="session")
def assert_raises_without_mutation(flatten_arrays, assert_same):
    """Like `pytest.raises`; also asserts that no training began and that `adata` is unchanged."""

    @contextmanager
    def check(adata, error, match):
        before = flatten_arrays(adata)
        with _fail_on_training(), pytest.raises(error, match=match) as caught:
            yield caught
        assert_same(flatten_arrays(adata), before)

    return check
