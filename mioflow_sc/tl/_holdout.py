from __future__ import annotations

from typing import TYPE_CHECKING, get_args

import numpy as np

from mioflow_sc._adata.inputs.design import TimeMap, read_conditions, read_design
from mioflow_sc._adata.store.fingerprint import fingerprint_training_data
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.holdout import HOLDOUT_KEY, HoldoutRecord
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output, write_record
from mioflow_sc._analysis.holdout import (
    find_inner_times,
    read_scoring_space,
    resolve_fit_options,
    score_folds,
    summarize_scores,
)
from mioflow_sc._analysis.training_data import load_training_data
from mioflow_sc._api import public_function
from mioflow_sc._logging import logger
from mioflow_sc._validation import Label
from mioflow_sc.core.evaluation.holdout import Start
from mioflow_sc.core.runtime.context import Seed, TrainingContext
from mioflow_sc.core.runtime.device import Device, resolve_device
from mioflow_sc.core.training.settings import FlowSettings

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def holdout(
    adata: AnnData,
    time_key: str,
    *,
    use_rep: str | None = None,
    start: Start = "previous",
    time_map: TimeMap | None = None,
    growth: bool | None = None,
    growth_prior: str | None = None,
    condition_key: str | None = None,
    baseline: Label | None = None,
    settings: FlowSettings | None = None,
    key: str | None = FLOW_KEY,
    key_added: str = HOLDOUT_KEY,
    rng: Seed = 0,
    device: Device = "auto",
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Leave out each inner time point in turn, and score how well it is predicted.

    The autoencoder and the flow are both fitted again without it. Scores are distances in the
    input space, so lower is better. The baselines are the `previous snapshot`; the mean
    score of `both neighbours`, which is the paper's baseline; `static OT`, straight lines between
    optimally matched cells; and the `sampling floor`, half the held-out cells against the other
    half. The folds run in parallel under :class:`joblib.parallel_config`.

    Parameters
    ----------
    adata
        The cells of at least three time points.
    time_key
        The column of `obs` with each cell's time.
    use_rep
        The space of the flow. One made by :func:`~mioflow_sc.pp.gae_embed` is made again in each
        fold, from the same input and options; before that call, from the PCA with its defaults.
        Any other is used as it is.
    start
        Move the cells of the `"previous"` time point, or of the `"first"`.
    time_map, growth, growth_prior, condition_key, baseline, settings
        As in :func:`~mioflow_sc.tl.mioflow`.
    key
        The stored fit to validate. If it uses `time_key`, it supplies `use_rep` and each of the
        options above that is None. Without a fit, or with `key=None`, they take the defaults of
        :func:`~mioflow_sc.tl.mioflow`.
    key_added
        Where to store the result.
    rng
        A seed or a generator.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available.
    progress
        Show a progress bar.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key_added]["table"]`
        `w1`, `mmd_gaussian`, `mmd_mean` and `energy` for each `arm`, `time` and `method`.
    `uns[key_added]["verdict"]`
        A sentence that names any baseline that the model loses to. It is also logged.

    Examples
    --------
    >>> early = adata[adata.obs["day"].isin(sorted(set(adata.obs["day"]))[:3])].copy()
    >>> mf.tl.holdout(early, "day", use_rep="X_pca")
    >>> list(early.uns["mioflow_holdout"]["table"].columns[:4])
    ['arm', 'time', 'method', 'w1']
    """
    check_key_available(adata, key_added, HoldoutRecord)
    if start not in get_args(Start):
        raise ValueError(f"Expected `start` to be 'previous' or 'first', found {start!r}.")
    options = resolve_fit_options(
        adata,
        key,
        time_key,
        use_rep=use_rep,
        time_map=time_map,
        growth=growth,
        growth_prior=growth_prior,
        condition_key=condition_key,
        baseline=baseline,
        settings=settings,
    )
    arm_options = options["condition_key"], options["baseline"]
    if options["axis"] is None:
        design = read_design(adata, time_key, time_map, *arm_options)
    else:
        design = read_conditions(adata, options["axis"], *arm_options)
    times = find_inner_times(design)
    input_key, inputs, autoencoder_options = read_scoring_space(adata, options["use_rep"])
    conditions = load_training_data(
        adata, design, inputs, growth=options["growth"], prior_key=options["growth_prior"]
    )
    dependencies = fingerprint_training_data(adata, design, input_key, options["growth_prior"])

    flow_settings = options["settings"]
    context = TrainingContext(
        np.random.default_rng(rng), resolve_device(device), None, flow_settings.cuda_graphs
    )
    table = score_folds(
        conditions, times, start, autoencoder_options, flow_settings, context, progress=progress
    )
    record = HoldoutRecord(table, summarize_scores(table), design.axis, start, dependencies)
    logger.warning(record.verdict)

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key_added, record)
    return adata if copy else None
