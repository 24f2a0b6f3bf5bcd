from unittest.mock import create_autospec

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from typer.testing import CliRunner

import mioflow_sc as mf
from mioflow_sc.cli import app


@pytest.fixture(scope="session")
def run_cli():
    """Return a function that calls `mioflow-sc run` in this process."""
    return lambda *arguments: CliRunner().invoke(app, ["run", *map(str, arguments)])


@pytest.fixture
def small_adata(tmp_path, monkeypatch):
    """An AnnData that is also saved as `in.h5ad` in a new working directory."""
    monkeypatch.chdir(tmp_path)
    obs = pd.DataFrame(
        {
            "day": [0, 1, 1],
            "condition": ["start", "control", "drug"],
            "sample": ["a", "b", "c"],
            "score": [0.0, 0.1, 0.2],
        },
        index=["c0", "c1", "c2"],
    )
    adata = AnnData(np.eye(3), obs=obs, obsm={"X_pca": np.eye(3)}, layers={"log": np.eye(3)})
    adata.write_h5ad("in.h5ad")
    return adata


@pytest.fixture
def api_mocks(monkeypatch):
    """Replace the public functions that the command calls by mocks with the same signatures."""
    mocks = {}
    names = [(mf.tl, name) for name in ("mioflow", "decode_genes", "fates", "rank_genes")]
    for module, name in [(mf.pp, "gae_embed"), *names]:
        mocks[name] = create_autospec(getattr(module, name))
        monkeypatch.setattr(module, name, mocks[name])
    return mocks
