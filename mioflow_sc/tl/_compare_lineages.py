from __future__ import annotations

from typing import TYPE_CHECKING

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.gene_tables import LINEAGE_CONTRASTS_PART, LineageContrastsRecord
from mioflow_sc._adata.store.genes import fingerprint_regression, read_genes
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.features import select_measured_genes
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.lineage_contrasts import compute_lineage_contrasts
from mioflow_sc._analysis.transitions import Blur, resolve_chain_options
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.core.runtime.context import Seed

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def compare_lineages(
    adata: AnnData,
    groupby: str,
    *,
    group: Label,
    reference: Label | None = None,
    blur: Blur | None = None,
    rng: Seed | None = None,
    key: str = FLOW_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes by how much two lineages differ, and find when each difference arises.

    At each time point, the measured mean of the cells weighted by their probability of reaching
    `reference` is subtracted from that for `group`. Errors come from a jackknife, whose units are
    replicates after a fit with `sample_key`, and cells otherwise.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.decode_genes`.
    groupby
        A column of `obs` whose groups at the last time point define the lineages.
    group
        The terminal group of one lineage.
    reference
        The terminal group of the other; None takes all other groups together.
    blur, rng
        As in :func:`~mioflow_sc.tl.fates`. None takes the value of the latest such call, or else
        its default.
    key
        The key of the flow in `uns`.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["lineage_contrasts"]`
        The result for each arm that has both lineages, for
        :func:`~mioflow_sc.get.lineage_contrasts`.

    Examples
    --------
    >>> mf.tl.compare_lineages(adata, "cell_type", group="neuron", reference="muscle")
    >>> len(mf.get.lineage_contrasts(adata, n_genes=5))
    5
    """
    fit = load_model(adata, key)
    decoded = read_genes(adata, key)
    options = resolve_chain_options(adata, key, blur, rng)
    features = select_measured_genes(fit, decoded)
    reference_name = None if reference is None else str(reference)
    record = LineageContrastsRecord(
        table=compute_lineage_contrasts(features, groupby, str(group), reference_name, options),
        unit=decoded.unit,
        groupby=groupby,
        group=str(group),
        reference=reference_name,
        dependencies=fingerprint_regression(adata, key, fit.record.input_key, groupby),
    )

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key, record, part=LINEAGE_CONTRASTS_PART)
    return adata if copy else None
