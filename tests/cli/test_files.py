"""File formats and atomic replacement, with the analysis mocked."""

import signal
from pathlib import Path

import anndata as ad
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("small_adata", "api_mocks")


def read_files():
    """Return the content of each file under the working directory, and None for a directory."""
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def test_formats_round_trip_and_existing_store_is_replaced(run_cli, small_adata):
    assert run_cli("in.h5ad", "--time-key", "day", "--output", "out.zarr").exit_code == 0
    Path("out.zarr/stale").touch()
    assert run_cli("in.h5ad", "--time-key", "day", "--output", "out.zarr").exit_code == 0
    assert not Path("out.zarr/stale").exists()
    assert run_cli("out.zarr", "--time-key", "day", "--output", "out.h5ad").exit_code == 0
    assert ad.read_h5ad("out.h5ad").obs.to_dict() == small_adata.obs.to_dict()
    assert {path.name for path in Path().iterdir()} == {"in.h5ad", "out.h5ad", "out.zarr"}


def test_nullable_strings_are_written(run_cli, small_adata):
    small_adata.obs["barcode"] = pd.array(["x", "y", "z"], dtype="string")
    with ad.settings.override(allow_write_nullable_strings=True):
        small_adata.write_h5ad("in.h5ad")
    assert run_cli("in.h5ad", "--time-key", "day", "--output", "out.h5ad").exit_code == 0


def add_unwritable_value(adata, *_, **__):
    adata.uns["unwritable"] = object()


def send_sigterm(*_, **__):
    signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize("output", ["out.h5ad", "out.zarr"])
@pytest.mark.parametrize(
    "failure", [ValueError("diverged"), KeyboardInterrupt, send_sigterm, add_unwritable_value]
)
def test_failure_leaves_existing_output_unchanged(run_cli, api_mocks, output, failure):
    arguments = ["in.h5ad", "--time-key", "day", "--output", output]
    assert run_cli(*arguments).exit_code == 0
    expected = read_files()
    api_mocks["mioflow"].side_effect = failure
    assert run_cli(*arguments).exit_code != 0
    assert read_files() == expected


def test_report_failure_writes_no_output(run_cli):
    # The mocks store no fit, so the report cannot be rendered.
    expected = read_files()
    result = run_cli("in.h5ad", "--time-key", "day", "--output", "o.h5ad", "--report", "o.html")
    assert result.exit_code == 1
    assert read_files() == expected


@pytest.mark.parametrize("flag", ["--output", "--report"])
def test_unrelated_directory_is_not_replaced(run_cli, flag):
    Path("notes.zarr").mkdir()
    Path("notes.zarr/notes.txt").write_text("keep")
    expected = read_files()
    result = run_cli("in.h5ad", "--time-key", "day", "--output", "out.h5ad", flag, "notes.zarr")
    assert "existing directory" in result.stderr
    assert read_files() == expected


@pytest.mark.parametrize("name", ["absent.h5ad", "text.h5ad", "truncated.h5ad", "empty.zarr"])
def test_unreadable_input_is_named(run_cli, name):
    Path("text.h5ad").write_text("cell,day\n")
    Path("truncated.h5ad").write_bytes(Path("in.h5ad").read_bytes()[:2000])
    Path("empty.zarr").mkdir()
    expected = read_files()
    result = run_cli(name, "--time-key", "day", "--output", "out.h5ad")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert f"INPUT {name}" in line
    assert read_files() == expected
