from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.design import Condition
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.genes import fingerprint_regression, read_genes
from mioflow_sc._adata.store.rankings import RANKINGS_PART, RankingsRecord
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.features import select_measured_genes
from mioflow_sc._analysis.fitted_model import FittedModel, load_model
from mioflow_sc._analysis.rankings import compute_rankings
from mioflow_sc._analysis.transitions import Blur, resolve_chain_options
from mioflow_sc._api import public_function
from mioflow_sc.core.runtime.context import Seed

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def rank_genes(
    adata: AnnData,
    groupby: str | None = None,
    *,
    early: str | float | None = None,
    blur: Blur | None = None,
    rng: Seed | None = None,
    key: str = FLOW_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes by their change along the paths, and by the fates they predict in early cells.

    Every effect is a difference in mean expression, in the unit of
    :func:`~mioflow_sc.tl.decode_genes`. Each has a 95% interval and a p-value, with replicates as
    the unit after a fit with `sample_key`, and cells otherwise.

    `"change"`
        The range of the mean of :func:`~mioflow_sc.get.gene_trends`; its sign is that of the
        largest departure from the start.
    `"transient"`
        The height of the peak above the higher of the two ends.
    `"fate"`, with `groupby`
        The measured mean of the early cells weighted by their probability of a fate, minus that
        weighted by the probability of the other fates.
    `"survival"`, for a flow with growth
        The measured mean of the early cells weighted by their number of descendants, minus their
        unweighted mean.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.decode_genes`.
    groupby
        A column of `obs` whose groups at the last time point are the fates. The paths that end in
        each are also ranked on their own.
    early
        The time point of the early cells; None takes each arm's first.
    blur, rng
        As in :func:`~mioflow_sc.tl.fates`. None takes the value of the latest such call, so that
        both use one Markov chain, or else its default.
    key
        The key of the flow in `uns`.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["rank_genes"]`
        The effects in each arm, which :func:`~mioflow_sc.get.ranked_genes` turns into a table.

    Examples
    --------
    >>> mf.tl.rank_genes(adata, "cell_type")
    >>> len(mf.get.ranked_genes(adata, "fate", group="neuron", n_genes=5))
    5
    """
    fit = load_model(adata, key)
    decoded = read_genes(adata, key)
    options = resolve_chain_options(adata, key, blur, rng)
    features = select_measured_genes(fit, decoded)
    steps = [_find_early_step(fit, arm, early) for arm in fit.design.arms]

    rankings = list(compute_rankings(features, groupby, steps, options))
    labels = [(ranking.by, ranking.arm, ranking.group) for ranking in rankings]
    record = RankingsRecord(
        rankings=pd.DataFrame(labels, columns=["by", "arm", "group"], dtype="category"),
        effects=np.array([ranking.effects.values for ranking in rankings], np.float32),
        margins=np.array([ranking.effects.margins for ranking in rankings], np.float32),
        pvalues=np.array([ranking.effects.pvalues for ranking in rankings], np.float32),
        times=np.array([ranking.times for ranking in rankings]),
        names=np.array(features.names, object),
        r2=features.regression.r2,
        unit=decoded.unit,
        groupby=groupby,
        dependencies=fingerprint_regression(adata, key, fit.record.input_key, groupby),
    )

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key, record, part=RANKINGS_PART)
    return adata if copy else None


def _find_early_step(fit: FittedModel, arm: Condition, early: str | float | None) -> int:
    times = arm.time_points[:-1].tolist()
    time = times[0] if early is None else fit.design.axis.resolve(early)
    if time not in times:
        raise ValueError(
            f"Expected `early` to be a time point before the last of arm {arm.name!r}, one of "
            f"{times}; found {time:g}."
        )
    return times.index(time)
