from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from mioflow_sc._adata.inputs.obs import read_groups
from mioflow_sc._adata.inputs.times import TimeLike
from mioflow_sc._adata.store.fates import FatesRecord, check_fates_key, get_fates_part, write_fates
from mioflow_sc._adata.store.fingerprint import fingerprint_columns
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.serialization import prepare_output
from mioflow_sc._analysis.fate_intervals import (
    MAX_RESAMPLES,
    MIN_RESAMPLES,
    check_resample_size,
    estimate_margins,
)
from mioflow_sc._analysis.fates import (
    FateTarget,
    average_by_group,
    compute_fate_probabilities,
    label_cells,
)
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.group_transitions import tabulate_groups
from mioflow_sc._analysis.placement import move_model, select_device
from mioflow_sc._analysis.transitions import (
    DEFAULT_BLUR,
    Blur,
    ChainOptions,
    assign_conditions,
    build_chain,
    derive_seed,
    find_terminal_steps,
    get_terminal_states,
)
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.core.arrays.chunks import check_dense_size
from mioflow_sc.core.runtime.context import Seed
from mioflow_sc.core.runtime.device import Device

if TYPE_CHECKING:
    from collections.abc import Sequence

    from anndata import AnnData


@public_function
def fates(
    adata: AnnData,
    groupby: str,
    *,
    states: Label | Sequence[Label] | None = None,
    time: TimeLike | None = None,
    backward: bool = False,
    arm: Label | None = None,
    blur: Blur = DEFAULT_BLUR,
    n_resamples: Annotated[int, Bounds(MIN_RESAMPLES, MAX_RESAMPLES)] | None = None,
    key: str = FLOW_KEY,
    key_added: str | None = None,
    rng: Seed = 0,
    device: Device = "auto",
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    r"""Estimate each cell's probability of ending in each group, or of having come from it.

    Consecutive time points are coupled by entropic optimal transport in the latent space, after
    each cell is weighted by its growth :math:`g`. The couplings define a Markov chain with
    :math:`P(y \mid x) \propto w_y \exp(-\|x - y\|^2 / \varepsilon)`, where the weights :math:`w`
    make the chain match the observed cells. The descendants of a cell in each group are
    :math:`h_t(x) = g(x) \sum_y P(y \mid x)\, h_{t+1}(y)`, and the fates are their proportions.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    groupby
        A column of `obs`, such as cell types.
    states
        The groups to report; the rest are summed as `"other"`. None takes all that are present at
        `time`.
    time
        The observed time whose groups are the states; it must be a time point of every arm. None
        is the last, or with `backward` the first. Later cells, or with `backward` earlier cells,
        get NaN.
    backward
        Give origins: the probability that a cell's ancestor at `time` was in each group.
    arm
        The arm that cells of the baseline follow. Other cells follow their own.
    blur
        The scale of the entropic regularization, from 0.01 to 100. It multiplies
        :math:`\varepsilon`, which is proportional to the mean squared distance between the cells of
        two time points. Snapshots do not identify it, so check a conclusion at 0.5 and 2.
    n_resamples
        The number of bootstrap resamples, from 10 to 1,000, for the 95% confidence intervals of
        :func:`~mioflow_sc.get.fates`, :func:`~mioflow_sc.get.transitions` and
        :func:`~mioflow_sc.get.growth_rates`; 30 is usually enough. Each refits the chain to
        resampled cells, and to resampled replicates if the fit had a `sample_key`. None computes
        no intervals.
    key
        The key of the flow in `uns`.
    key_added
        Where to store the result; by default `f"{key}_fates"` or `f"{key}_origins"`.
    rng
        A seed or a generator, for the subsamples of cells that are coupled, and for the bootstrap.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available. A Dask input uses the CPU.
    progress
        Show a progress bar while resampling.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `obsm[key_added]`
        A DataFrame of cells by states, whose rows sum to 1. A `/` in a name becomes `_`.
    `uns[key]["fates"]` or `uns[key]["origins"]`
        The tables that `mf.get` and the plots read, for the latest call.

    Examples
    --------
    >>> mf.tl.fates(adata, "cell_type", states=["neuron", "muscle"])
    >>> list(adata.obsm["mioflow_fates"].columns)
    ['neuron', 'muscle', 'other']
    """
    key_added = f"{key}_{get_fates_part(backward=backward)}" if key_added is None else key_added
    check_fates_key(adata, key, key_added, backward=backward)
    fit = load_model(adata, key)
    options = ChainOptions(blur, derive_seed(rng), select_device(fit, device))
    fit = move_model(fit, options.device)
    design = fit.design
    if key_added in (fit.record.latent_key, fit.record.input_key):
        raise ValueError(f"`key_added={key_added!r}` is a space of the flow. Choose another.")
    terminal_time = None if time is None else design.axis.resolve(time)
    steps = find_terminal_steps(design, terminal_time, backward=backward)
    target = FateTarget(get_terminal_states(fit, groupby, steps, states), steps, backward)
    # The origins of baseline cells do not depend on the arm.
    if backward and arm is None and design.baseline not in (None, *(a.name for a in design.arms)):
        arm = design.arms[0].name
    check_dense_size((adata.n_obs, len(target.states.names)), "Name fewer `states`.")
    groups = read_groups(adata, groupby)
    if n_resamples is not None:
        check_resample_size(design, groups, target, n_resamples)
    arms = assign_conditions(fit, arm)

    chains = [build_chain(fit, condition, options) for condition in design.arms]
    probabilities = compute_fate_probabilities(fit, chains, arms, target)
    transitions, growth_rates = tabulate_groups(fit, chains, groups)
    intervals = None
    if n_resamples is not None:
        margins = estimate_margins(
            fit, chains, groups, target, options, n_resamples, progress=progress
        )
        labels = label_cells(fit, arms, groups)
        means = average_by_group(labels, target.states.names, {"probability": probabilities})
        intervals = margins.add_to_fates(means)
        transitions = margins.add_to_transitions(transitions)
        growth_rates = margins.add_to_growth_rates(growth_rates)
    record = FatesRecord(
        obsm_key=key_added,
        groupby=groupby,
        states=target.states.names,
        arm=None if arm is None else str(arm),
        transitions=transitions,
        blur=options.blur,
        seed=options.seed,
        time=terminal_time,
        growth_rates=growth_rates,
        intervals=intervals,
        dependencies=fingerprint_columns(adata, [groupby]),
    )

    adata = prepare_output(adata, copy=copy)
    write_fates(adata, key, record, probabilities, backward=backward)
    return adata if copy else None
