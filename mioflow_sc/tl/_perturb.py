from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.cells import Cells
from mioflow_sc._adata.inputs.expression import find_genes, read_expression
from mioflow_sc._adata.store.fingerprint import fingerprint_columns, fingerprint_expression
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.genes import read_default_symbols
from mioflow_sc._adata.store.perturbation import PERTURBATION_PART, PerturbationRecord
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.cell_batches import select_cell_batches
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.gene_map import fit_gene_map
from mioflow_sc._analysis.perturbation import Intervention, average_by_arm, compute_perturbed_fates
from mioflow_sc._analysis.transitions import Blur, get_terminal_states, resolve_chain_options
from mioflow_sc._api import public_function
from mioflow_sc._logging import logger
from mioflow_sc._validation import Label
from mioflow_sc.core.arrays.chunks import check_dense_size
from mioflow_sc.core.runtime.context import Seed
from mioflow_sc.core.runtime.device import Device, resolve_device

if TYPE_CHECKING:
    from anndata import AnnData

_MAX_SCREEN_GENES = 2000


@public_function
def perturb(
    adata: AnnData,
    genes: Mapping[str, float],
    *,
    groupby: str,
    sustained: bool = False,
    screen: bool = False,
    cells: Cells | None = None,
    arm: Label | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    blur: Blur | None = None,
    rng: Seed | None = None,
    device: Device = "auto",
    key: str = FLOW_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Perturb genes in silico, and compare the cells' fates with their unperturbed fates.

    The result is a hypothesis from the model and not causal evidence: a gene that only marks a
    fate moves cells as one that causes it does. See :doc:`/perturbation` for its measured accuracy.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    genes
        The new value of each gene, in the unit of the expression matrix, such as `{"Gata1": 0}`.
    groupby
        A column of `obs` whose groups at the last time point are the fates.
    sustained
        False sets the genes once, at each cell's own time. True also sets them in its descendants,
        at every later time point but the last, as a genetic knockout does.
    screen
        False sets all `genes` together. True perturbs each of at most 2,000 genes separately, and
        stores the mean over `cells`. The run time is proportional to the number of genes.
    cells
        A mask or names, from before the last time point. None takes the first time point.
    arm
        The arm that cells of the baseline follow. Other cells follow their own.
    layer
        The layer to read, in place of `X`.
    use_raw
        Read `.raw`. As in scanpy's plots, None does so if it is there and no layer is named.
    gene_symbols
        The column of `var` that `genes` are named from; None takes that of `tl.decode_genes`.
    blur, rng
        As in :func:`~mioflow_sc.tl.fates`. None takes the value of the latest such call, so that
        both use one Markov chain, or else its default.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available.
    key
        The key of the flow in `uns`.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["perturbation"]`
        The latest result, which :func:`~mioflow_sc.get.perturbation` turns into a table. Its
        `map_r2` is the fraction of the input space that the genes explain, and `map_fitted` says
        whether a regression replaced the loadings.

    Examples
    --------
    >>> mf.tl.perturb(adata, {adata.var_names[0]: 0.0}, groupby="cell_type")
    >>> list(mf.get.perturbation(adata).columns[:3])
    ['cell', 'arm', 'fate']
    >>> knockouts = dict.fromkeys(adata.var_names[:5], 0.0)
    >>> mf.tl.perturb(adata, knockouts, groupby="cell_type", sustained=True, screen=True)
    >>> mf.get.perturbation(adata)["gene"].nunique()
    5
    """
    values = np.array([*genes.values()], float)
    if not np.isfinite(values).all():
        raise ValueError(f"Expected `genes` as {{name: finite value}}, found {genes!r}.")
    if screen and len(genes) > _MAX_SCREEN_GENES:
        raise ValueError(
            f"Expected at most {_MAX_SCREEN_GENES:,} `genes` with screen=True, found "
            f"{len(genes):,}. Screen them in several calls."
        )
    fit = load_model(adata, key)
    expression = read_expression(adata, layer, use_raw)
    columns, names = find_genes(
        adata,
        genes,
        expression.names,
        gene_symbols,
        "the genes of adata",
        default_symbols=read_default_symbols(adata, key),
    )
    options = resolve_chain_options(adata, key, blur, rng, device=resolve_device(device))
    states = get_terminal_states(fit, groupby, -1)
    selection = select_cell_batches(fit, cells, arm)
    if n_terminal := sum(
        len(b.indices) for b in selection.batches if b.start == b.arm.time_points[-1]
    ):
        raise ValueError(
            f"{n_terminal:,} of these cells are at the last time point, where the fate is fixed. "
            "Choose earlier `cells`."
        )
    n_sets = 1 + (len(genes) if screen else 1)
    hint = "Choose fewer `cells` or `genes`."
    check_dense_size((n_sets, len(selection.rows), len(states.names)), hint)
    check_dense_size((len(selection.rows), len(genes)), hint, item_bytes=8)

    gene_map = fit_gene_map(fit, expression, columns)
    if gene_map.is_regression:
        logger.info("No loadings reproduce the input; using a regression, R^2 = %.2f.", gene_map.r2)
    intervention = Intervention(
        expression.matrix, columns, values, gene_map.loadings, sustained=sustained, screen=screen
    )
    fates, descendants = compute_perturbed_fates(fit, selection, intervention, states, options)
    arms = selection.get_arm_names()
    if screen:
        fates, descendants = (average_by_arm(each, arms) for each in (fates, descendants))
    record = PerturbationRecord(
        genes=names,
        values=values,
        groupby=groupby,
        states=states.names,
        cells=adata.obs_names[selection.rows].to_numpy(object),
        arms=pd.unique(arms) if screen else arms,
        fates=fates,
        descendants=descendants,
        map_fitted=gene_map.is_regression,
        map_r2=gene_map.r2,
        sustained=sustained,
        screen=screen,
        dependencies=[
            fingerprint_expression(adata, expression, columns, fit.design),
            *fingerprint_columns(adata, [groupby]),
        ],
    )

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key, record, part=PERTURBATION_PART)
    return adata if copy else None
