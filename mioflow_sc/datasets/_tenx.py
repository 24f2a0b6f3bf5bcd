"""Read 10x count matrices from an archive without extracting it.

`scanpy.read_10x_mtx` cannot read these files. It raises KeyError on the one-column features.tsv of
a hashtag library, reads the gene symbol "NA" as a missing value, and accepts only a directory,
in which features.tsv must be gzipped. The parsing itself is done by SciPy and pandas.
"""

from __future__ import annotations

import gzip
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, cast

import anndata as ad
import numpy as np
import pandas as pd
from scipy import io, sparse


@dataclass(frozen=True)
class Archive:
    """The files of a zip, a tar or a directory."""

    names: list[str]
    open: Callable[[str], IO[bytes]]

    def read(self, suffix: str) -> BytesIO:
        """Return the decompressed content of the only member whose name ends with `suffix`."""
        pattern = re.compile(rf"(?:^|/)(?:GSM\d+_)?{re.escape(suffix)}(?:\.gz)?$")
        matches = sorted(name for name in self.names if pattern.search(name))
        # `gunzip --keep` leaves both forms of one file.
        if len({name.removesuffix(".gz") for name in matches}) != 1:
            description = matches or f"none among {sorted(self.names)[:20]}"
            raise ValueError(f"expected one file that ends in {suffix!r}, found {description}")
        with self.open(matches[0]) as file:
            content = file.read()
        return BytesIO(gzip.decompress(content) if matches[0].endswith(".gz") else content)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Open a zip, a tar, or a directory into which one was extracted."""
    if path.is_dir():
        files = [file.as_posix() for file in path.rglob("*") if file.is_file()]
        yield Archive(files, lambda name: Path(name).open("rb"))  # noqa: SIM115
    elif tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            files = [member.name for member in tar if member.isfile()]
            yield Archive(files, lambda name: cast("IO[bytes]", tar.extractfile(name)))
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            yield Archive(zipped.namelist(), zipped.open)
    else:
        raise ValueError("expected a complete zip or tar archive, or a directory")


def read_counts(archive: Archive, prefix: str, *, features: str) -> ad.AnnData:
    """Return counts, shape (n_barcodes, n_features), with feature names in `var["symbol"]`."""
    barcodes = _read_table(archive, f"{prefix}barcodes.tsv")
    table = _read_table(archive, f"{prefix}{features}")
    content = archive.read(f"{prefix}matrix.mtx")
    try:
        matrix = sparse.csr_matrix(io.mmread(content, spmatrix=False).T, dtype=np.float32)
    except ValueError as error:
        raise ValueError(f"{prefix}matrix.mtx is not a Matrix Market file ({error})") from error
    if matrix.shape != (len(barcodes), len(table)):
        raise ValueError(
            f"{prefix}matrix.mtx has {matrix.shape[0]} barcodes and {matrix.shape[1]} features, "
            f"but barcodes.tsv has {len(barcodes)} rows and {features} has {len(table)}"
        )
    # Hashtag features have one column, which is both id and name.
    var = pd.DataFrame({"symbol": table.iloc[:, :2].to_numpy()[:, -1]}, index=table[0].to_numpy())
    return ad.AnnData(matrix, obs=pd.DataFrame(index=barcodes[0].to_numpy()), var=var)


def _read_table(archive: Archive, suffix: str) -> pd.DataFrame:
    content = archive.read(suffix)
    try:
        # na_filter=False keeps the gene symbols "NA" and "nan".
        table = pd.read_csv(content, sep="\t", header=None, dtype=str, na_filter=False)
    except ValueError as error:
        raise ValueError(
            f"{suffix} is not tab-separated UTF-8 text ({str(error).strip()})"
        ) from error
    table = table.apply(lambda column: column.str.strip())
    if not table[0].is_unique:
        raise ValueError(f"{suffix} repeats {table[0][table[0].duplicated()].iloc[0]!r}")
    return table


def concat_libraries(libraries: Sequence[ad.AnnData], *, mitochondrial_prefix: str) -> ad.AnnData:
    """Concatenate libraries, index genes by symbol, and flag mitochondrial genes in `var["mt"]`."""
    var = libraries[0].var
    if not all(library.var.equals(var) for library in libraries):
        raise ValueError("expected every library to list the same genes in the same order")
    adata = ad.concat(libraries)
    adata.var = pd.DataFrame(
        {"gene_ids": var.index, "mt": var["symbol"].str.startswith(mitochondrial_prefix).tolist()},
        index=ad.utils.make_index_unique(pd.Index(var["symbol"].to_numpy())),
    )
    if not adata.var["mt"].any():
        raise ValueError(
            "expected gene symbols in the second tab-separated column, some starting with "
            f"{mitochondrial_prefix!r}, found {list(adata.var_names[:3])}"
        )
    return adata


def sum_rows(matrix: sparse.csr_matrix) -> np.ndarray:
    """Return the row sums in float64, shape (n_rows,)."""
    return np.asarray(matrix.sum(axis=1, dtype=np.float64)).ravel()
