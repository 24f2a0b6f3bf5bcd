"""Flags, exit codes and messages, with the analysis mocked."""

import subprocess
import sys
import warnings

import pytest
from anndata import AnnData

REQUIRED = ["in.h5ad", "--time-key", "day", "--output", "out.h5ad"]
CONDITIONS = ["--condition-key", "condition", "--baseline", "start"]

pytestmark = pytest.mark.usefixtures("small_adata")


def test_help_imports_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "mioflow_sc.cli", "run", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--time-key" in result.stdout
    assert "typer" in modules
    assert not {"numpy", "torch", "anndata", "matplotlib"} & modules


def test_flags_are_passed_to_the_api(run_cli, api_mocks):
    result = run_cli(
        *REQUIRED,
        *CONDITIONS,
        *["--time-map", "t=0=-12h", "--time-map", "late=3", "--use-rep", "X", "--layer", "log"],
        *["--sample-key", "sample", "--groupby", "sample", "--arm", "drug", "--no-growth"],
        *["--growth-prior", "score", "--n-refits", 3, "--seed", 7, "--device", "cpu"],
    )
    assert (result.exit_code, result.stderr) == (0, "")
    calls = {
        name: (mock.call_args.args[1:], mock.call_args.kwargs) for name, mock in api_mocks.items()
    }
    common = {"rng": 7, "device": "cpu", "progress": False}
    flow_options = {
        "time_map": {"t=0": "-12h", "late": "3"},
        "growth": False,
        "growth_prior": "score",
        "condition_key": "condition",
        "baseline": "start",
        "sample_key": "sample",
        "n_refits": 3,
    }
    assert calls == {
        "gae_embed": ((), {"use_rep": "X"} | common),
        "mioflow": (("day",), flow_options | common),
        "fates": (("sample",), {"arm": "drug", "rng": 7}),
        "decode_genes": ((), {"layer": "log"}),
        "rank_genes": (("sample",), {}),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--time-key", "Day"], "--time-key to be a column of obs, one of ['day',"),
        (["--groupby", "type"], "--groupby to be a column of obs"),
        (["--growth-prior", "x"], "--growth-prior to be a column of obs"),
        (["--layer", "counts"], "one of ['log']; found 'counts'"),
        (["--baseline", "start"], "--condition-key"),
        ([*CONDITIONS, "--arm", "Drug"], "found 'Drug'"),
        ([*CONDITIONS, "--groupby", "sample"], "Pass --arm with one of ['control', 'drug']"),
        (["--time-map", "iPSC"], "LABEL=TIME"),
        (["--time-map", "a=1", "--time-map", "a=2"], "one --time-map entry for 'a'"),
        (["--output", "out.csv"], ".h5ad or .zarr"),
        (["--output", "in.h5ad"], "Choose separate paths"),
        (["--report", "out.h5ad"], "Choose separate paths"),
        (["--output", "out.zarr", "--report", "out.zarr/report.html"], "Choose separate paths"),
        (["--output", "absent/out.h5ad"], "does not exist"),
    ],
)
def test_invalid_flag_fails_before_training(run_cli, api_mocks, tmp_path, arguments, message):
    result = run_cli(*REQUIRED, *arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert line.startswith("Error: ")
    assert message in line
    api_mocks["gae_embed"].assert_not_called()
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5ad"]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ValueError("Drop them with\n    adata = ..."), "Error: Drop them with adata = ...\n"),
        (KeyError("No 'X_pca'."), "Error: No 'X_pca'.\n"),
        (RuntimeError("out of memory"), "Error: RuntimeError: out of memory\n"),
    ],
)
def test_api_error_is_one_line_unless_traceback_is_requested(run_cli, api_mocks, error, expected):
    api_mocks["mioflow"].side_effect = error
    result = run_cli(*REQUIRED)
    assert (result.exit_code, result.stderr) == (1, expected)
    assert run_cli(*REQUIRED, "--traceback").exception is error


def test_warning_is_one_line_and_does_not_fail_the_run(run_cli, api_mocks):
    api_mocks["mioflow"].side_effect = lambda *_, **__: warnings.warn("Poor\nfit.", stacklevel=1)
    result = run_cli(*REQUIRED)
    assert (result.exit_code, result.stderr) == (0, "Warning: Poor fit.\n")


def test_gene_steps_are_skipped_without_genes(run_cli, api_mocks, small_adata):
    AnnData(obs=small_adata.obs, obsm=dict(small_adata.obsm)).write_h5ad("in.h5ad")
    result = run_cli(*REQUIRED)
    assert result.exit_code == 0
    assert "no genes" in result.stderr
    api_mocks["decode_genes"].assert_not_called()
