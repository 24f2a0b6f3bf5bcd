from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.cells import Cells
from mioflow_sc._adata.inputs.expression import Genes, find_genes, read_expression
from mioflow_sc._adata.store.fingerprint import fingerprint_expression
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.genes import read_default_symbols
from mioflow_sc._adata.store.jacobian import JACOBIAN_PART, JacobianRecord
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.gene_map import fit_gene_map
from mioflow_sc._analysis.jacobian import compute_gene_jacobian, sample_snapshots
from mioflow_sc._analysis.placement import move_model, select_device
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.core.runtime.device import Device

if TYPE_CHECKING:
    from anndata import AnnData

_MAX_GENES = 200


@public_function
def jacobian(
    adata: AnnData,
    genes: Genes,
    *,
    cells: Cells | None = None,
    arm: Label | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
    device: Device = "auto",
    copy: bool = False,
) -> AnnData | None:
    r"""Estimate the Jacobian of the drift with respect to the expression of selected genes.

    The effect of a source :math:`j` on a target :math:`i` is
    :math:`\partial \dot x_i / \partial x_j`, per unit of real time. The source enters the flow as
    in :func:`~mioflow_sc.tl.perturb`, and the target is read from it by a linear regression. The
    effects of correlated genes are confounded, so these are hypotheses, not a regulatory network.

    The derivative is taken where the cells are half-way to the next time point; for those of the
    last, half-way back to the one before.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    genes
        Up to 200 names.
    cells
        A mask or names; None takes all. Up to 200 are sampled for each arm and time.
    arm
        The arm that cells of the baseline follow. Without `cells`, the only arm to evaluate.
    layer, use_raw, gene_symbols
        Where to find the genes, as in :func:`~mioflow_sc.tl.perturb`.
    key
        The key of the flow in `uns`.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available. A Dask input uses the CPU.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["jacobian"]`
        The latest result, which :func:`~mioflow_sc.get.jacobian` turns into a table.

    Examples
    --------
    >>> mf.tl.jacobian(adata, adata.var_names[:2])
    >>> mf.get.jacobian(adata)["source"].nunique()
    2
    """
    fit = load_model(adata, key)
    fit = move_model(fit, select_device(fit, device))
    expression = read_expression(adata, layer, use_raw)
    columns, names = find_genes(
        adata,
        genes,
        expression.names,
        gene_symbols,
        "the genes of adata",
        default_symbols=read_default_symbols(adata, key),
    )
    if len(names) > _MAX_GENES:
        raise ValueError(f"Expected at most {_MAX_GENES} genes, found {len(names):,}.")
    samples = sample_snapshots(fit, cells, arm)

    gene_map = fit_gene_map(fit, expression, columns)
    means, spreads = np.stack([compute_gene_jacobian(fit, s, gene_map) for s in samples], axis=1)
    table = pd.DataFrame(
        [(sample.arm.name, sample.time, len(sample.inputs)) for sample in samples],
        columns=["arm", "time", "n_cells"],
    )
    record = JacobianRecord(
        np.array(names, object),
        table.astype({"arm": "category"}),
        means,
        spreads,
        dependencies=[fingerprint_expression(adata, expression, columns, fit.design)],
    )

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key, record, part=JACOBIAN_PART)
    return adata if copy else None
