"""Read the input, and replace output files only when they are complete."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad


def check_paths(input_path: Path, output_path: Path, report_path: Path | None) -> None:
    """Raise an error for a missing input, or an output that would overwrite unrelated data."""
    if not input_path.exists():
        raise FileNotFoundError(f"INPUT {input_path} does not exist.")
    if output_path.suffix not in (".h5ad", ".zarr"):
        raise ValueError(f"Expected --output to end in .h5ad or .zarr, found {output_path}.")
    outputs = {"--output": output_path} | ({"--report": report_path} if report_path else {})
    for (name, path), (other_name, other_path) in permutations(
        [("INPUT", input_path), *outputs.items()], 2
    ):
        if path.resolve().is_relative_to(other_path.resolve()):
            raise ValueError(
                f"{name} {path} is the same as, or inside, {other_name} {other_path}. "
                "Choose separate paths."
            )
    for flag, path in outputs.items():
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The directory of {flag} {path} does not exist. Create it.")
        if path.is_dir() and not (flag == "--output" and _is_replaceable_store(path)):
            raise IsADirectoryError(
                f"{flag} {path} is an existing directory, and not a zarr store that this command "
                "can replace. Choose another path."
            )


def _is_replaceable_store(directory: Path) -> bool:
    names = {entry.name for entry in directory.iterdir()}
    return directory.suffix == ".zarr" and (not names or bool(names & {".zgroup", "zarr.json"}))


def read_adata(path: Path) -> ad.AnnData:
    """Read a directory as zarr, and a file as h5ad, whatever its suffix."""
    file_format = "zarr" if path.is_dir() else "h5ad"
    try:
        return ad.read_zarr(path) if file_format == "zarr" else ad.read_h5ad(path)
    except Exception as error:  # anndata, h5py and zarr raise many types for a foreign file
        raise ValueError(
            f"Cannot read INPUT {path} as an AnnData in {file_format} format: {error}"
        ) from error


def write_adata(adata: ad.AnnData, path: Path) -> None:
    """Write zarr or h5ad, according to the suffix of `path`."""
    # The input can hold nullable strings, which anndata 0.12 reads but by default does not write.
    with ad.settings.override(allow_write_nullable_strings=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Writing zarr v2")
        if path.suffix == ".zarr":
            adata.write_zarr(path)
        else:
            adata.write_h5ad(path)


@contextmanager
def stage_output(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` if no error occurs."""
    destination = path.resolve()  # write through a symbolic link
    # The same directory is on the same file system, where a rename is atomic.
    with TemporaryDirectory(prefix=".mioflow-sc-", dir=destination.parent) as directory:
        staged = Path(directory, f"new{path.suffix}")
        yield staged
        if not (staged.is_dir() and destination.exists()):
            staged.replace(destination)
            return
        # A directory cannot be renamed onto an existing path, so that path is moved away first.
        backup = Path(directory, "previous")
        try:
            destination.rename(backup)
            staged.rename(destination)
        finally:
            if not destination.exists():
                backup.rename(destination)
