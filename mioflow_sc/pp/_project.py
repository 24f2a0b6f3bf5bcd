from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc._adata.inputs.expression import find_expression, read_expression
from mioflow_sc._adata.inputs.matrices import resolve_basis_key
from mioflow_sc._adata.store.flow import FLOW_KEY, FlowRecord
from mioflow_sc._adata.store.serialization import has_record, prepare_output
from mioflow_sc._adata.store.space import get_output_key, write_space
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.projection import project_cells, require_projection
from mioflow_sc._api import public_function
from mioflow_sc.core.arrays.chunks import is_dask

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def project(
    adata: AnnData,
    reference: AnnData,
    *,
    layer: str | None = None,
    key: str = FLOW_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Project query cells into the input space of a fit, with the reference's PCA loadings.

    Genes are matched by name, and cells are centered on the mean of the reference, so the
    coordinates of a cell do not depend on the other query cells. Normalize the query as the
    reference was normalized, but do not run :func:`scanpy.pp.scale` on it: if the reference was
    scaled, its means, standard deviations and clipping are applied here.

    Parameters
    ----------
    adata
        The query cells. They need every gene that the reference's PCA uses.
    reference
        The AnnData of the fit. Before :func:`~mioflow_sc.tl.mioflow`, its PCA is the target.
    layer
        The layer of the query to read. None reads the layer that the reference's PCA was computed
        from if the query has it, and otherwise `X`.
    key
        The key of the flow in `reference.uns`.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `obsm["X_pca"]`
        The coordinates, under the key of the fit's input, or `"X_input"` if that was `X`.
    `uns["mioflow_space"]`
        The identifier of that space, which :func:`~mioflow_sc.tl.predict` checks.

    Examples
    --------
    >>> query = adata[adata.obs["day"] == 0].copy()
    >>> del query.obsm["X_pca"]
    >>> mf.pp.project(query, adata)
    >>> mf.tl.predict(adata, 1, query=query).n_obs == query.n_obs
    True
    """
    has_fit = key != FLOW_KEY or has_record(reference, key, FlowRecord)
    fit = load_model(reference, key) if has_fit else None
    input_key = resolve_basis_key(reference, None) if fit is None else fit.record.input_key
    projection = require_projection(reference, input_key)
    expression = find_expression(adata, projection.source) if layer is None else None
    expression = expression or read_expression(adata, layer, use_raw=False)
    coordinates = project_cells(adata, expression, reference, projection)

    adata = prepare_output(adata, copy=copy)
    output_key = get_output_key(input_key)
    adata.obsm[output_key] = coordinates
    if fit is not None and not is_dask(coordinates):  # tagging would evaluate a lazy result
        write_space(adata, [output_key], fit.space_id)
    return adata if copy else None
