from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.gene_tables import MODULES_PART, ModulesRecord
from mioflow_sc._adata.store.genes import fingerprint_regression, read_genes
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.features import select_measured_genes
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.gene_modules import compute_gene_modules
from mioflow_sc._analysis.measured_means import measure_conditions
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds
from mioflow_sc.core.runtime.context import Seed

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def gene_modules(
    adata: AnnData,
    groupby: str | None = None,
    *,
    n_modules: Annotated[int, Bounds(1, 50)] | None = None,
    rng: Seed = 0,
    key: str = FLOW_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Cluster genes by the shape of their trends.

    The curves of :func:`~mioflow_sc.get.gene_trends` in all arms and lineages are joined,
    standardized for each gene, and clustered by k-means. Only genes whose measured means change
    over time, at a false discovery rate of 5%, are assigned to a module.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.decode_genes`.
    groupby
        A column of `obs` whose groups at the last time point define lineages. Genes then share a
        module only if their trends are similar in every lineage.
    n_modules
        The number of modules. None chooses 4 to 12 by the silhouette coefficient.
    rng
        A seed or a generator, for k-means.
    key
        The key of the flow in `uns`.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["gene_modules"]`
        The members of each module, for :func:`~mioflow_sc.get.gene_modules`, and its curves.

    Examples
    --------
    >>> mf.tl.gene_modules(adata, n_modules=3)
    >>> mf.get.gene_modules(adata)["module"].unique().tolist()
    [0, 1, 2]
    """
    fit = load_model(adata, key)
    features = select_measured_genes(fit, read_genes(adata, key))
    conditions = measure_conditions(features, key, groupby, "end")
    seed = int(np.random.default_rng(rng).integers(2**32))
    table, profiles = compute_gene_modules(features, conditions, n_modules, seed)
    dependencies = fingerprint_regression(adata, key, fit.record.input_key, groupby)
    record = ModulesRecord(table, profiles, groupby, dependencies)

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key, record, part=MODULES_PART)
    return adata if copy else None
