"""Import side effects: `core` needs no scverse package, and heavy libraries load on first use."""

import subprocess
import sys

import pytest

WITHOUT_SCVERSE = """
import importlib, pkgutil, sys

class BlockingFinder:
    def find_spec(self, name, *_):
        if name in {"anndata", "scanpy", "pandas", "pynndescent", "numba", "matplotlib", "dask"}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, BlockingFinder())
import mioflow_sc.core as core
for module in pkgutil.walk_packages(core.__path__, "mioflow_sc.core."):
    print(importlib.import_module(module.name).__name__)
"""

DECORATED_CALL = """
import sys
import mioflow_sc._logging, mioflow_sc._validation
from mioflow_sc._api import public_function

@public_function
def print_modules(separator: str):
    print(*sys.modules, sep=separator)

print_modules(" ")
"""

FIVE_CALLS = """
import sys
import mioflow_sc as mf
import numpy as np
from anndata import AnnData

time = np.arange(90) % 3
points = np.random.default_rng(0).normal(time[:, None], 0.2, (90, 3))
adata = AnnData(points, {"time": time}, obsm={"X_pca": points})
mf.pp.gae_embed(adata)
mf.tl.mioflow(adata, "time", settings=mf.tl.FlowSettings(local_steps=2, global_steps=2))
mf.tl.decode_genes(adata)
mf.pl.trajectories(adata, show=False)
mf.pl.gene_trends(adata, "0", show=False)
print(*sys.modules)
"""


def run_and_read_output(code):
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_core_imports_without_the_scverse_stack():
    expected = {"mioflow_sc.core.evaluation.holdout", "mioflow_sc.core.arrays.neighbors"}
    assert expected <= run_and_read_output(WITHOUT_SCVERSE)


def test_importing_the_package_loads_no_library():
    assert not {"numpy", "torch"} & run_and_read_output(
        "import sys, mioflow_sc; print(*sys.modules)"
    )


def test_logging_and_validation_load_neither_torch_nor_scanpy():
    assert not {"torch", "scanpy"} & run_and_read_output(DECORATED_CALL)


@pytest.mark.slow
def test_the_five_calls_load_no_compiler():
    modules = run_and_read_output(FIVE_CALLS)
    assert "torch" in modules
    assert not {"pynndescent", "torch._dynamo", "torch._inductor"} & modules
