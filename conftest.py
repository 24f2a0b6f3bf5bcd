"""The namespace of the docstring examples. Run them with `pytest --doctest-modules mioflow_sc`."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc

import mioflow_sc as mf


@pytest.fixture(scope="session")
def _doctest_adata():
    """Fit the simulated differentiation once for all examples."""
    adata = mf.datasets.simulate_differentiation(n_cells=600)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    mf.pp.gae_embed(adata)
    mf.tl.mioflow(adata, "day")
    mf.tl.decode_genes(adata)
    return adata


@pytest.fixture
def _doctest_environment(_doctest_adata, doctest_namespace, monkeypatch, tmp_path):
    """Give each docstring its own `adata` and working directory, and display no figure."""
    doctest_namespace.update(mf=mf, sc=sc, np=np, adata=_doctest_adata.copy())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _prepare_doctest(request):
    """Apply `_doctest_environment` to doctests only, so that other tests do not wait for a fit."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("_doctest_environment")
