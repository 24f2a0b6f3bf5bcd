"""`tl.phate_ingest`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc._adata.store.serialization import prepare_output
from mioflow_sc._analysis.geometry import read_phate, read_query
from mioflow_sc._api import public_function

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def phate_ingest(
    adata: AnnData, reference: AnnData, *, key: str = "X_phate", copy: bool = False
) -> AnnData | None:
    """Map new cells onto the PHATE embedding of a reference, which is not modified.

    Each cell gets the kernel-weighted mean of the coordinates of its nearest reference cells. This
    also holds for a cell that is far from all reference cells.

    Parameters
    ----------
    adata
        New cells in the representation that the reference was embedded from, such as the result
        of :func:`predict` or of :func:`~mioflow_sc.pp.project`. If that representation is `X`,
        genes are matched by name, and additional genes are ignored.
    reference
        Cells on which :func:`phate` has run.
    key
        The `key_added` of that call.
    copy
        Write to a copy of `adata`, and return it.

    Returns
    -------
    None, or the copy. Writes

    `obsm[key]`
        The coordinates of the new cells, shape (n_cells, n_comps).

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> tree = mf.datasets.branching_tree(250)
    >>> reference, query = tree[:200].copy(), tree[200:].copy()
    >>> mf.tl.phate(reference, use_rep="X")
    >>> mf.tl.phate_ingest(query, reference)
    >>> query.obsm["X_phate"].shape
    (50, 2)
    """
    record = read_phate(reference, key)
    queries, columns = read_query(adata, reference, record.use_rep)
    coordinates = record.model.transform(queries, columns)
    adata = prepare_output(adata, copy=copy)
    adata.obsm[key] = coordinates
    return adata if copy else None
