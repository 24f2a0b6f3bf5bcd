"""Human embryoid bodies (Moon et al. 2019), as counts and as the benchmark's components."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.utils.sparsefuncs import inplace_row_scale

from mioflow_sc._adata.time.labels import parse_labels
from mioflow_sc._api import public_function
from mioflow_sc.datasets._download import Manifest, load_dataset, read_manifest
from mioflow_sc.datasets._tenx import concat_libraries, open_archive, read_counts, sum_rows


@public_function
def embryoid_body(
    *, path: str | Path | None = None, cache_dir: str | Path | None = None, progress: bool = True
) -> AnnData:
    """Load 27 days of human embryoid body differentiation, prepared as its authors did.

    In each sample, cells with a library size above the 20th percentile and below the 75th of
    the rest are kept. Then genes seen in under 10 cells are dropped, libraries are scaled to
    10,000 counts, the 10% of cells with most mitochondrial counts are dropped, and the square
    root is taken. The data is from Moon et al. 2019, under CC BY 4.0.

    On the 31,161 published cells, in the published file layout, the result has 16,821 cells and
    17,845 genes. The download URL and the checksum of the archive have not been tested.

    Parameters
    ----------
    path
        Your copy of `scRNAseq.zip`, or the directory that you extracted it into.
    cache_dir
        The directory for the download. None selects the user's cache directory.
    progress
        Whether to show a progress bar while downloading.

    Returns
    -------
    Cells by genes, ready for `sc.pp.pca`, with

    `X`, `layers["counts"]`
        The square root of the normalized counts, and the raw counts.
    `obs["sample_label"]`, `obs["time"]`, `obs["time_index"]`
        The window, such as `Day 06-09`; its midpoint in days; and its rank from 0.
    `obs["sample"]`
        The library. There is one for each window.
    `var["gene_ids"]`, `var["mt"]`
        Ensembl ids, and which genes are mitochondrial.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> mf.datasets.embryoid_body().shape  # doctest: +SKIP
    (16821, 17845)
    """
    manifest = read_manifest("embryoid_body")
    read = partial(_read_and_prepare, manifest)
    return load_dataset(manifest, read, path=path, cache_dir=cache_dir, progress=progress)


@public_function
def embryoid_body_pcs(
    *, path: str | Path | None = None, cache_dir: str | Path | None = None, progress: bool = True
) -> AnnData:
    """Load the embryoid body benchmark: principal components, without genes (28 MB).

    These are the cells of Moon et al. 2019 as prepared by Tong et al. 2020. The loader has been
    run on the published file, whose checksum matches. The download URL has not been tested.

    Parameters
    ----------
    path
        Your copy of `eb_velocity_v5.npz`.
    cache_dir
        The directory for the download. None selects the user's cache directory.
    progress
        Whether to show a progress bar while downloading.

    Returns
    -------
    Cells with no genes, and

    `obsm["X_pca"]`, `obsm["X_phate"]`
        100 principal components, and the PHATE embedding.
    `obsm["X_pca_whitened"]`
        The first five components, standardized: the space of the published scores.
    `obs["sample_label"]`, `obs["time"]`, `obs["time_index"]`
        The window, such as `Day 06-09`; its midpoint in days; and its rank from 0.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> mf.datasets.embryoid_body_pcs().obsm["X_pca"].shape  # doctest: +SKIP
    (16819, 100)
    """
    manifest = read_manifest("embryoid_body_pcs")
    read = partial(_read_components, manifest)
    return load_dataset(manifest, read, path=path, cache_dir=cache_dir, progress=progress)


def _build_time_columns(index: np.ndarray, labels: list[str], obs_names: pd.Index) -> pd.DataFrame:
    window = pd.Categorical.from_codes(index, labels, ordered=True)
    midpoints, _ = parse_labels(labels)
    columns = {"sample_label": window, "time": midpoints[index], "time_index": index}
    return pd.DataFrame(columns, index=obs_names)


def _read_and_prepare(manifest: Manifest, path: Path) -> AnnData:
    labels = manifest["time_labels"]
    parameters = manifest["preparation"]
    low, high = parameters["library_size_percentiles"]
    libraries = []
    with open_archive(path) as archive:
        for index, sample in enumerate(labels):
            cells = read_counts(archive, f"{sample}/", features="genes.tsv")
            obs_names = cells.obs_names + f"_{sample}"
            cells.obs = _build_time_columns(
                np.full(len(obs_names), index), list(labels.values()), obs_names
            )
            cells.obs["sample"] = pd.Categorical([sample] * len(obs_names), list(labels))
            library_size = sum_rows(cells.X)
            keep = library_size > np.percentile(library_size, low)
            if keep.any():
                keep &= library_size < np.percentile(library_size[keep], high)
            if not keep.any():
                raise ValueError(f"no cell of {sample} passes the filter on library size")
            libraries.append(cells[keep].copy())

    adata = concat_libraries(libraries, mitochondrial_prefix=parameters["mitochondrial_prefix"])
    adata = adata[:, adata.X.getnnz(axis=0) >= parameters["min_cells_per_gene"]]
    library_size = sum_rows(adata.X)
    mt_fraction = sum_rows(adata.X[:, adata.var["mt"].to_numpy()]) / library_size
    keep = mt_fraction < np.percentile(mt_fraction, parameters["mitochondrial_percentile"])
    if not keep.any():
        raise ValueError("no cell passes the filter on mitochondrial counts")

    adata = adata[keep].copy()
    adata.layers["counts"] = adata.X.copy()
    inplace_row_scale(adata.X, parameters["target_sum"] / library_size[keep])
    np.sqrt(adata.X.data, out=adata.X.data)
    return adata


def _read_components(manifest: Manifest, path: Path) -> AnnData:
    keys = ("pcs", "phate", "sample_labels")
    with open_archive(path) as archive:  # an .npz file is a zip of arrays
        pcs, phate, samples = (np.load(archive.read(f"{key}.npy")) for key in keys)
    labels = manifest["time_labels"]["in_order"]
    n_whitened = manifest["preparation"]["n_whitened"]
    distinct, index = np.unique(samples, return_inverse=True)
    if len(distinct) != len(labels):
        raise ValueError(f"expected {len(labels)} distinct sample_labels, found {len(distinct)}")
    if pcs.ndim != 2 or pcs.shape[1] < n_whitened or not len(pcs) == len(phate) == index.size:
        shapes = dict(zip(keys, (pcs.shape, phate.shape, samples.shape), strict=True))
        raise ValueError(f"expected one row for each cell and {n_whitened}+ pcs, found {shapes}")

    leading = pcs[:, :n_whitened]
    whitened = (leading - leading.mean(axis=0)) / leading.std(axis=0)
    obsm = {"X_pca": pcs, "X_pca_whitened": whitened, "X_phate": phate}
    return AnnData(
        obs=_build_time_columns(index.ravel(), labels, pd.RangeIndex(len(pcs)).astype(str)),
        obsm={key: values.astype(np.float32) for key, values in obsm.items()},
    )
