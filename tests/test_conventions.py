"""Every public function keeps the same conventions. A new one needs a row in a table here."""

import inspect
import random
import re
import subprocess
import sys
import warnings
from contextlib import contextmanager
from functools import reduce

import anndata
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.axes import Axes

import mioflow_sc as mf

# Names that neither file format, or matplotlib, would take as they are.
GENES = ["_Rise$^$", "Fall/é", "Upper", "Noise"]
GROUPS = {"upper": "NK/T $^$", "lower": "_é"}
SETTINGS = mf.tl.FlowSettings(warm_start_steps=40, local_steps=1, global_steps=1, n_paths=24)

# The arguments after `adata`. Writers are listed in dependency order.
WRITERS = {
    "pp.gae_embed": {},
    "tl.mioflow": {"time_key": "time", "condition_key": "arm", "settings": SETTINGS},
    "pp.project": {"reference": None},
    "tl.decode_genes": {},
    "tl.holdout": {"time_key": "time", "settings": SETTINGS, "growth": False},
    "tl.fates": {"groupby": "lane"},
    "tl.rank_genes": {"groupby": "lane"},
    "tl.compare_lineages": {"groupby": "lane", "group": GROUPS["upper"]},
    "tl.gene_modules": {"groupby": "lane"},
    "tl.perturb": {"genes": {GENES[0]: 2.0}, "groupby": "lane"},
    "tl.compare_conditions": {"reference": "a"},
    "tl.jacobian": {"genes": GENES[:2]},
    "tl.velocity": {},
    "tl.diffusion_map": {"n_comps": 3},
    "tl.phate": {},
    "tl.phate_ingest": {"reference": None},
    "tl.time_coupled_diffmap": {"n_comps": 3, "arm": "a"},
    "tl.condensation": {},
}
READERS = {
    "tl.predict": {"to": 1.5, "genes": GENES},
    "get.condition_contrasts": {},
    "get.couplings": {"arm": "a"},
    "get.fate_entropy": {},
    "get.fates": {},
    "get.gene_trends": {"genes": GENES, "groupby": "lane"},
    "get.growth_rates": {},
    "get.jacobian": {},
    "get.observed_means": {"genes": GENES},
    "get.perturbation": {},
    "get.ranked_genes": {},
    "get.lineage_contrasts": {},
    "get.gene_modules": {},
    "get.trajectories": {"genes": GENES, "groupby": "lane"},
    "get.transitions": {},
    "pl.condensation": {"color": "lane"},
    "pl.condition_contrasts": {},
    "pl.fate_entropy": {},
    "pl.fates": {},
    "pl.gene_heatmap": {"genes": GENES, "groupby": "lane"},
    "pl.gene_trends": {"genes": GENES[0], "groupby": "lane"},
    "pl.growth": {"groupby": "lane"},
    "pl.growth_rates": {},
    "pl.holdout": {"metrics": "w1"},
    "pl.jacobian": {},
    "pl.losses": {},
    "pl.perturbation": {},
    "pl.ranked_genes": {},
    "pl.lineage_contrasts": {},
    "pl.gene_modules": {},
    "pl.trajectories": {"color": GENES[0], "groupby": "lane"},
    "pl.transitions": {},
    "pl.velocity": {"basis": "pca", "color": "lane"},
}
SIMULATORS = {
    "datasets.branching_tree": {"n_cells": 70},
    "datasets.petal": {"n_cells": 80},
    "datasets.simulate_clones": {"n_cells": 80},
    "datasets.simulate_differentiation": {"n_cells": 60, "n_genes": 40},
    "datasets.simulate_treatment": {"n_cells": 70, "n_genes": 40},
}
# These need an archive, and are run in tests/datasets.
LOADERS = ["datasets.aml_chemotherapy", "datasets.embryoid_body", "datasets.embryoid_body_pcs"]

# These return no axes, and are run in tests/pl.
ANIMATIONS = ["pl.animation"]

TAKE_ADATA = WRITERS | READERS
PLOTS = [name for name in READERS if name.startswith("pl.")]
READ_NO_FLOW = {"pp.gae_embed", "tl.mioflow", "tl.holdout", "pl.holdout", "pl.condensation"}
READ_NO_FLOW |= {"tl.diffusion_map", "tl.phate", "tl.phate_ingest", "tl.condensation"}
READ_NO_FLOW |= {"pp.project"}  # the flow is optional
# These take the seed that `tl.fates` stored by default.
USE_STORED_CHAIN = {"tl.rank_genes", "tl.compare_lineages", "tl.perturb", "get.couplings"}


def get_function(name):
    return reduce(getattr, name.split("."), mf)


def get_parameters(name):
    return inspect.signature(get_function(name)).parameters


def call_function(name, adata, **options):
    arguments = TAKE_ADATA[name] | ({"show": False} if name in PLOTS else {}) | options
    if arguments.get("reference", "") is None:
        arguments["reference"] = adata.copy()
    if name == "pp.gae_embed":
        arguments.setdefault("settings", mf.pp.AutoencoderSettings(n_steps=20))
    return get_function(name)(adata, **arguments)


def extract_values(result):
    """Return a table as it is, and a plot as what it draws."""
    if not isinstance(result, Axes | list):
        return result
    actual = {}
    for i, ax in enumerate(np.ravel(result)):
        shapes = [path.vertices for each in ax.collections for path in each.get_paths()]
        shapes += [each.get_offsets() for each in ax.collections]
        shapes += [each.get_xydata() for each in ax.lines]
        shapes += [
            each.get_patch_transform().transform(each.get_path().vertices) for each in ax.patches
        ]
        shapes += [each.get_array() for each in (*ax.images, *ax.collections)]
        actual[i] = dict(enumerate(shapes)) | {"labels": [ax.get_title(), ax.get_xlabel()]}
    plt.close("all")
    return actual


@contextmanager
def assert_global_state_unchanged():
    def get_state():
        legacy = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            (legacy[1].tobytes(), legacy[2:]),
            torch.get_rng_state().numpy().tobytes(),
            (torch.get_num_threads(), torch.is_grad_enabled(), np.geterr()),
            dict(matplotlib.rcParams),
        )

    before = get_state()
    yield
    assert get_state() == before


@pytest.fixture(scope="module")
def writer_states(make_two_lineages):
    """The AnnData before and after each writer, called in place."""
    adata = make_two_lineages(times=(0, 1, 3), n_cells=40)
    adata.obs["arm"] = pd.Categorical(np.resize(["a", "a", "b", "b"], adata.n_obs))
    adata.var_names = GENES
    adata.varm["PCs"] = np.eye(4, 3)
    adata.layers["centered"] = np.c_[adata.obsm["X_pca"], np.zeros(adata.n_obs)]
    adata.obs["lane"] = adata.obs["lane"].cat.rename_categories(GROUPS)
    actual = {}
    for name in WRITERS:
        before, adata = adata, adata.copy()
        assert call_function(name, adata) is None
        actual[name] = before, adata
    return actual


@pytest.fixture(scope="module")
def analyzed(writer_states):
    return list(writer_states.values())[-1][1]


@pytest.fixture(scope="module")
def saved(analyzed, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved")
    analyzed.copy().write_h5ad(directory / "cells.h5ad")
    return directory


@pytest.fixture(scope="module", params=["h5ad", pytest.param("zarr", marks=pytest.mark.slow)])
def reopened(request, analyzed, saved):
    if request.param == "h5ad":
        return anndata.read_h5ad(saved / "cells.h5ad")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Writing zarr v2")  # anndata's notice of its own default
        analyzed.copy().write_zarr(saved / "cells.zarr")
    return anndata.read_zarr(saved / "cells.zarr")


def test_tables_list_every_public_function():
    public = [
        f"{module}.{name}"
        for module in mf.__all__
        for name, value in vars(getattr(mf, module)).items()
        if not name.startswith("_") and inspect.isfunction(value)
    ]
    assert sorted([*WRITERS, *READERS, *SIMULATORS, *LOADERS, *ANIMATIONS]) == sorted(public)
    assert all(name.split(".")[1] in getattr(mf, name.split(".")[0]).__all__ for name in public)


@pytest.mark.parametrize("name", [*TAKE_ADATA, *SIMULATORS, *LOADERS])
def test_signature_and_docstring(name):
    own, text = get_parameters(name), inspect.getdoc(get_function(name))
    positional = [key for key, each in own.items() if each.kind is not each.KEYWORD_ONLY]
    assert len(positional) <= 2
    assert (positional[:1] == ["adata"]) == (name in TAKE_ADATA)
    assert not any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in own.values())
    assert ("copy" in own) == (name in WRITERS)
    assert ({"ax", "show"} <= own.keys()) == (name in PLOTS)
    assert not {"seed", "random_state", "inplace"} & own.keys()
    defaults = {
        "copy": False,
        "rng": 0,
        "device": "auto",
        "progress": True,
        "ax": None,
        "show": None,
    }
    if name in USE_STORED_CHAIN:
        defaults["rng"] = None
    assert all(own[key].default == value for key, value in defaults.items() if key in own)

    if name not in LOADERS:
        assert re.search(r"Examples\n-+\n.*>>> ", text, re.DOTALL)
    section = re.search(r"Parameters\n-+\n(.*?)\n\nReturns\n", text, re.DOTALL)[1]
    described = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", section, re.MULTILINE)))
    assert sorted(described) == sorted(own)


@pytest.mark.parametrize("name", WRITERS)
def test_copy_gets_the_same_result_from_the_same_seed(
    name, writer_states, flatten_arrays, assert_same
):
    before, after = writer_states[name]
    adata = before.copy()
    seeded = {"rng": np.random.default_rng(0)} if "rng" in get_parameters(name) else {}
    with assert_global_state_unchanged():
        assert_same(call_function(name, adata, copy=True, **seeded), after)
    assert_same(adata, before)
    assert flatten_arrays(after).keys() > flatten_arrays(before).keys() or name == "tl.phate_ingest"


@pytest.mark.parametrize("name", WRITERS)
def test_view_gets_the_result_and_its_parent_does_not(name, writer_states, assert_same):
    before, after = writer_states[name]
    parent = before.copy()
    view = parent[:]
    call_function(name, view)
    assert_same(view, after)
    assert_same(parent, before)


@pytest.mark.parametrize("name", WRITERS)
def test_nothing_is_written_until_all_is_computed(name, writer_states, assert_same, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before, _ = writer_states[name]
    adata = before.copy()
    monkeypatch.setattr(inspect.getmodule(get_function(name)), "prepare_output", interrupt)
    with pytest.raises(KeyboardInterrupt):
        call_function(name, adata)
    assert_same(adata, before)


@pytest.mark.parametrize("name", [name for name in WRITERS if "key_added" in get_parameters(name)])
def test_invalid_or_conflicting_key_is_rejected(
    name, writer_states, analyzed, assert_raises_without_mutation
):
    before, after = writer_states[name]
    invalid_keys, adata = ["a/b"], analyzed.copy()
    if set(after.uns) - set(before.uns):
        invalid_keys.append("X_gae" if name == "tl.mioflow" else "mioflow")
    if set(after.obsm) - set(before.obsm) and name != "tl.velocity":  # whose key is a prefix
        invalid_keys.append("X_pca")
    for key in invalid_keys:
        with assert_raises_without_mutation(adata, ValueError, "key"):
            call_function(name, adata, key_added=key)


def test_results_survive_serialization(analyzed, reopened, assert_same):
    assert_same(reopened, analyzed)


@pytest.mark.parametrize("name", READERS)
def test_reader_is_pure_and_consistent_after_reload(name, analyzed, reopened, assert_same):
    adata = analyzed.copy()
    with assert_global_state_unchanged():
        result = call_function(name, view := adata[:])
    assert view.is_view
    assert_same(adata, analyzed)
    expected = extract_values(result)
    assert_same(extract_values(call_function(name, reopened)), expected)


@pytest.mark.parametrize("name", ["tl.predict", "get.trajectories"])
def test_new_anndata_can_be_saved(name, analyzed, tmp_path, assert_same):
    result = call_function(name, analyzed)
    result.write_h5ad(tmp_path / "new.h5ad")
    assert_same(anndata.read_h5ad(tmp_path / "new.h5ad"), result)


@pytest.mark.parametrize("name", [name for name in TAKE_ADATA if name not in READ_NO_FLOW])
def test_stale_or_missing_flow_names_the_call_to_run(
    name, analyzed, assert_raises_without_mutation
):
    adata = analyzed.copy()
    adata.obsm["X_pca"] = -adata.obsm["X_pca"]
    with assert_raises_without_mutation(adata, ValueError, "stale.*`mf.tl.mioflow` again"):
        call_function(name, adata)
    del adata.uns["mioflow"]
    with assert_raises_without_mutation(adata, KeyError, "Run `mf.tl.mioflow` first"):
        call_function(name, adata)


@pytest.mark.parametrize("name", PLOTS)
def test_plot_renders_and_draws_in_given_axes(name, analyzed, monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    own = np.ravel(call_function(name, analyzed))
    own[0].figure.draw_without_rendering()
    figure, axes = plt.subplots(1, len(own), squeeze=False)
    assert (
        call_function(name, analyzed, ax=axes[0, 0] if len(own) == 1 else axes[0], show=True)
        is None
    )
    assert shown == [figure]
    assert all(ax.has_data() for ax in axes[0])


@pytest.mark.parametrize("name", SIMULATORS)
def test_simulator_is_seeded_and_can_be_saved(name, tmp_path, assert_same):
    with assert_global_state_unchanged():
        first, again, other = (get_function(name)(**SIMULATORS[name], rng=rng) for rng in (0, 0, 1))
    first.write_h5ad(tmp_path / "cells.h5ad")
    assert_same(anndata.read_h5ad(tmp_path / "cells.h5ad"), again)
    with pytest.raises(AssertionError):
        assert_same(other, again)


@pytest.mark.slow
def test_new_process_gives_the_same_numbers(analyzed, saved, assert_same):
    script = (
        "import anndata, mioflow_sc as mf\n"
        "adata = anndata.read_h5ad('cells.h5ad')\n"
        "mf.tl.predict(adata, 1.5, genes=adata.var_names).write_h5ad('moved.h5ad')\n"
        "mf.get.gene_trends(adata, adata.var_names, groupby='lane').to_pickle('trends.pkl')\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=saved, check=True)
    assert_same(anndata.read_h5ad(saved / "moved.h5ad"), call_function("tl.predict", analyzed))
    assert_same(pd.read_pickle(saved / "trends.pkl"), call_function("get.gene_trends", analyzed))


@pytest.mark.parametrize("name", ["pp.gae_embed", "tl.mioflow", "tl.holdout"])
def test_start_of_training_is_detected(name, analyzed, assert_raises_without_mutation):
    adata = analyzed.copy()
    with (
        pytest.raises(pytest.fail.Exception, match="Training began"),
        assert_raises_without_mutation(adata, ValueError, None),
    ):
        call_function(name, adata)
