"""Mouse acute myeloid leukaemia under chemotherapy (Fennell et al. 2022)."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._api import public_function
from mioflow_sc._logging import logger
from mioflow_sc.datasets._download import Manifest, load_dataset, read_manifest
from mioflow_sc.datasets._hashtags import build_hashtag_table, call_hashtags
from mioflow_sc.datasets._tenx import Archive, concat_libraries, open_archive, read_counts, sum_rows


@public_function
def aml_chemotherapy(
    *,
    hashtag_map: Mapping[str, Mapping[str, float | None]] | None = None,
    untreated: bool = False,
    path: str | Path | None = None,
    cache_dir: str | Path | None = None,
    progress: bool = True,
) -> AnnData:
    """Load raw counts of mouse MLL-AF9 leukaemia on days 2, 5 and 7 of chemotherapy.

    Cells are kept with 1,000 to 100,000 counts, 200 to 10,000 genes, under 20% mitochondrial
    counts and a singlet hashtag call, which gives their mouse and day. Sources disagree about the
    days of two mice, so they are left out unless `hashtag_map` names them. That leaves two mice
    on day 2 and one on each later day, and day 2 was sequenced in another pool.

    The data is from Fennell et al. 2022 (GEO GSE186305). The URL and the file layout come from
    secondary sources, and the loader has been tested on simulated archives only.

    Parameters
    ----------
    hashtag_map
        Changes to the day of each pool's hashtags, such as
        `{"KF16_POOL_2": {"A0302": 5, "A0303": 7}}`. None as a day leaves that mouse out.
    untreated
        Whether to add the baseline and vehicle cells. Neither is known to be day 0 of
        treatment, so their day is NaN.
    path
        Your copy of `GSE186305_RAW.tar`, or the directory that you extracted it into.
    cache_dir
        The directory for the download. None selects the user's cache directory.
    progress
        Whether to show a progress bar while downloading.

    Returns
    -------
    Cells by genes, with

    `X`
        Sparse raw counts.
    `obs["day"]`, `obs["condition"]`
        The day, and `chemotherapy`, `vehicle` or `baseline`.
    `obs["library"]`, `obs["hashtag"]`, `obs["sample"]`
        The pool, the hashtag, and the mouse that the two identify.
    `var["gene_ids"]`, `var["mt"]`
        Ensembl ids, and which genes are mitochondrial.
    `uns["hashtag_calls"]`
        The number of cells that passed the filters, for each pool and call, kept or not.
    `uns["stem_cell_signature"]`
        The genes that are `up` and `down` in leukaemia stem cells (Somervaille et al. 2009).

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> adata = mf.datasets.aml_chemotherapy(path="GSE186305_RAW.tar")  # doctest: +SKIP
    >>> sorted(adata.obs["day"].unique().tolist())  # doctest: +SKIP
    [2.0, 5.0, 7.0]
    """
    manifest = read_manifest("aml_chemotherapy")
    mice = _build_sample_table(manifest["time_labels"], hashtag_map or {}, untreated=untreated)
    read = partial(
        _read_libraries, manifest, mice, manifest["libraries"]["baselines"] if untreated else []
    )
    return load_dataset(manifest, read, path=path, cache_dir=cache_dir, progress=progress)


def _build_sample_table(
    default_days: Manifest,
    hashtag_map: Mapping[str, Mapping[str, float | None]],
    *,
    untreated: bool,
) -> pd.DataFrame:
    """Return the library, hashtag, condition and day of each mouse to keep."""
    days = {(pool, tag): day for pool, tags in default_days.items() for tag, day in tags.items()}
    vehicle = {mouse for mouse, day in days.items() if day == "vehicle"}
    for pool, tags in hashtag_map.items():
        if any((pool, tag) not in days for tag in tags):
            known = {name: list(used) for name, used in default_days.items()}
            raise KeyError(
                f"Expected `hashtag_map` as {{pool: {{hashtag: day}}}} for the mice {known}, "
                f"found {pool!r}: {tags!r}."
            )
        for tag, day in tags.items():
            if day is not None and not np.isfinite(day):
                raise ValueError(
                    f"Expected a finite day in hashtag_map[{pool!r}][{tag!r}], found {day}."
                )
            days[pool, tag] = day

    rows = [
        (*mouse, "vehicle" if mouse in vehicle else "chemotherapy", day)
        for mouse, day in days.items()
        if isinstance(day, Real) or (untreated and day == "vehicle")
    ]
    if not rows:
        raise ValueError("Expected `hashtag_map` to keep a mouse, but it leaves them all out.")
    mice = pd.DataFrame(rows, columns=["library", "hashtag", "condition", "day"])
    mice["day"] = pd.to_numeric(mice["day"], errors="coerce").astype(float)
    mice["sample"] = mice["library"] + "_" + mice["hashtag"]
    return mice


def _read_libraries(
    manifest: Manifest, mice: pd.DataFrame, baselines: list[str], path: Path
) -> AnnData:
    parameters = manifest["preparation"]
    libraries = []
    call_counts = {}
    with open_archive(path) as archive:
        for name in baselines:
            cells = _read_filtered_cells(archive, name, parameters)
            columns = {"hashtag": "none", "condition": "baseline", "day": np.nan, "sample": name}
            cells.obs = cells.obs.assign(library=name, **columns)
            libraries.append(cells)
        for pool, pool_mice in mice.groupby("library"):
            cells = _read_filtered_cells(archive, pool, parameters)
            prefix = f"{pool}{manifest['libraries']['hashtag_suffix']}_"
            calls = call_hashtags(
                build_hashtag_table(
                    read_counts(archive, prefix, features="features.tsv"), cells.obs_names
                ),
                min_counts=parameters["min_hashtag_counts"],
                min_ratio=parameters["min_hashtag_ratio"],
            )
            call_counts[pool] = pd.Series(calls).value_counts()
            if absent := sorted(set(pool_mice["hashtag"]) - set(calls)):
                logger.warning("No cell of %s is a singlet for %s.", pool, absent)
            mouse_index = pd.Index(pool_mice["hashtag"]).get_indexer(calls)
            cells = cells[mouse_index >= 0].copy()
            cells.obs = pool_mice.iloc[mouse_index[mouse_index >= 0]].set_axis(cells.obs_names)
            libraries.append(cells)

    for cells in libraries:
        cells.obs_names = [f"{barcode}_{name}" for barcode, name in cells.obs["library"].items()]
    adata = concat_libraries(libraries, mitochondrial_prefix=parameters["mitochondrial_prefix"])
    if not adata.n_obs:
        raise ValueError("no cell is a singlet for a hashtag of the selected mice")
    adata.obs = adata.obs.astype(dict.fromkeys(adata.obs.columns.drop("day"), "category"))
    adata.uns["hashtag_calls"] = pd.DataFrame(call_counts).fillna(0).astype(int).sort_index()
    adata.uns["stem_cell_signature"] = {
        direction: np.array([gene for gene in genes if gene in adata.var_names], dtype=object)
        for direction, genes in manifest["stem_cell_signature"].items()
    }
    return adata


def _read_filtered_cells(archive: Archive, library: str, parameters: Manifest) -> AnnData:
    cells = read_counts(archive, f"{library}_", features="features.tsv")
    counts = pd.Series(sum_rows(cells.X))
    is_mt = (
        cells.var["symbol"].str.startswith(parameters["mitochondrial_prefix"]).to_numpy(dtype=bool)
    )
    passes_filters = (
        counts.between(*parameters["counts"])
        & pd.Series(cells.X.getnnz(axis=1)).between(*parameters["genes"])
        & (sum_rows(cells.X[:, is_mt]) < parameters["max_mitochondrial_fraction"] * counts)
    )
    if not passes_filters.any():
        raise ValueError(f"none of the {cells.n_obs} barcodes of {library} passes the filters")
    return cells[passes_filters.to_numpy()].copy()
