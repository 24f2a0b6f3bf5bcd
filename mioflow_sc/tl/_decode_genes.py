from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc._adata.inputs.expression import Genes, find_genes, read_expression
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.genes import GENES_PART
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.gene_regression import fit_gene_regression
from mioflow_sc._analysis.placement import select_device
from mioflow_sc._api import public_function
from mioflow_sc.core.runtime.device import Device

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def decode_genes(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
    device: Device = "auto",
    copy: bool = False,
) -> AnnData | None:
    """Regress expression on cell state, so that genes can be evaluated along trajectories.

    Each gene is regressed on the autoencoder's input, with linear and radial features. This
    also covers genes outside the PCA, and spaces without loadings. Time is not a predictor, and
    predictions for a non-negative gene are clipped at 0. The mean and the variance of each sample
    are stored too, so that trends pass through the measured means. Extreme outliers in the input
    space, at most 5 cells or 0.4%, are excluded, as they are from the flow.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    genes
        The genes to decode; None takes all.
    layer
        The layer to read, in place of `X`.
    use_raw
        Read `.raw`. As in scanpy's plots, None does so if it is there and no layer is named.
    gene_symbols
        The column of `var` that `genes` are named from, if not the index. Later calls use it
        by default.
    key
        The key of the flow in `uns`.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU works. Dask arrays stay on the CPU.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["genes"]`
        The regression, which :func:`~mioflow_sc.get.gene_trends` evaluates on demand, with each
        gene's goodness of fit and observed means.

    Examples
    --------
    >>> mf.tl.decode_genes(adata, adata.var_names[:5])
    >>> len(adata.uns["mioflow"]["genes"]["names"])
    5
    """
    fit = load_model(adata, key)
    expression = read_expression(adata, layer, use_raw)
    columns, _ = find_genes(adata, genes, expression.names, gene_symbols, "the genes of adata")
    torch_device = select_device(fit, device, expression.matrix)
    record = fit_gene_regression(fit, expression, columns, gene_symbols, torch_device)

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key, record, part=GENES_PART)
    return adata if copy else None
