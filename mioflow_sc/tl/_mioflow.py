from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.design import TimeMap, read_design
from mioflow_sc._adata.store.autoencoder import LATENT_KEY
from mioflow_sc._adata.store.flow import FLOW_KEY, FlowRecord
from mioflow_sc._adata.store.growth import get_growth_key, write_growth
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output, write_record
from mioflow_sc._analysis.clones import add_clone_evidence
from mioflow_sc._analysis.fitting import fit_conditions, warn_if_poor_fit
from mioflow_sc._analysis.growth import compute_growth_rates
from mioflow_sc._analysis.representations import read_representations
from mioflow_sc._analysis.training_data import Sizes, load_training_data
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.core.runtime.context import Seed
from mioflow_sc.core.runtime.device import Device, resolve_device
from mioflow_sc.core.training.settings import FlowSettings, resolve_growth

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def mioflow(
    adata: AnnData,
    time_key: str,
    *,
    use_rep: str = LATENT_KEY,
    time_map: TimeMap | None = None,
    growth: bool | None = None,
    growth_prior: str | None = None,
    population_sizes: Sizes | None = None,
    clone_key: str | None = None,
    condition_key: str | None = None,
    baseline: Label | None = None,
    sample_key: str | None = None,
    n_refits: Annotated[int, Bounds(0, 1000)] = 0,
    settings: FlowSettings | None = None,
    key_added: str = FLOW_KEY,
    rng: Seed = 0,
    device: Device = "auto",
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    r"""Fit a neural SDE that interpolates the snapshots of a time course.

    Cells follow :math:`dz = f(z, t)\,dt + \sigma_t\,dB`, and their mass grows at a rate
    :math:`g(z, t)`. The field :math:`f` is initialized by bridge matching on entropic optimal
    transport couplings. It is then trained on the W2, energy and density losses of MIOFlow,
    first on single intervals and then on the whole time course.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.pp.gae_embed`.
    time_key
        The column of `obs` with each cell's time: numbers, labels such as `D2` or `12h`, dates or
        ordered names.
    use_rep
        The space of the flow. One that `gae_embed` did not make is used as it is.
    time_map
        Times for labels that do not state theirs, such as `{"iPSC": 0}`.
    growth
        Model proliferation and death (unbalanced optimal transport). Without it, selection is
        explained as cells that switch state. None is True, unless `settings` conserve mass, as
        :meth:`FlowSettings.paper` does.
    growth_prior
        A column of `obs` with a prior for each cell's log fold change over a mean interval, such as
        a proliferation score minus an apoptosis score.
    population_sizes
        The true number of cells at each time, `{time: size}`, or with arms `{arm: {time: size}}`.
        Without it, rates and weights are relative enrichment.
    clone_key
        The column of `obs` with each cell's lineage barcode; a missing value is a cell without
        one. Clones inform the couplings, the growth and the noise level of all cells.
    condition_key
        The column with each cell's arm (condition). Each arm gets its own flow, in a shared space.
    baseline
        The condition whose cells are the common start of the others.
    sample_key
        The column with each cell's replicate. Refits resample replicates, and plots show each one.
    n_refits
        The size of the bootstrap ensemble, for bands of model uncertainty: 0, or 2 to 1,000.
        Members train in batches, which :class:`joblib.parallel_config` spreads over workers.
    settings
        Training settings; None takes the defaults.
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

    `uns[key_added]`
        The model, with `time_points`, the grid `times`, `trajectories` (time by path by
        dimension), their `weights` and `start_cells`, the loss `history`, and a `report` of how
        well each time point is reached. A poor one raises a warning. `params` holds the
        options, the `seed` and the `package_version`.
    `obs[f"{key_added}_growth"]`
        Each cell's rate per unit of time, with `growth=True`. NaN for a cell of the baseline
        that several arms share.
    `obsm[f"{key_added}_growth"]`
        With a `baseline`, the rate under each arm that a cell belongs to.

    Examples
    --------
    >>> mf.tl.mioflow(adata, "day", growth=False, key_added="balanced")
    >>> adata.uns["balanced"]["trajectories"].ndim
    3
    """
    check_key_available(adata, key_added, FlowRecord)
    settings = settings or FlowSettings()
    growth = resolve_growth(growth, settings)
    torch_device = resolve_device(device)
    if n_refits == 1:
        raise ValueError(f"Expected `n_refits` to be 0, or at least 2; found {n_refits}.")
    if growth_prior == get_growth_key(key_added):
        raise ValueError(
            f"`growth_prior={growth_prior!r}` is the column that this call overwrites. "
            "Copy it to another column, or choose another `key_added`."
        )
    design = read_design(adata, time_key, time_map, condition_key, baseline, sample_key)
    spaces = read_representations(adata, use_rep)
    conditions = load_training_data(
        adata, design, spaces.latent, growth=growth, prior_key=growth_prior, sizes=population_sizes
    )
    if clone_key is not None:
        conditions = add_clone_evidence(adata, design, spaces.latent, conditions, clone_key)
    record = fit_conditions(
        adata,
        design,
        spaces,
        conditions,
        growth_prior=growth_prior,
        clone_key=clone_key,
        n_refits=n_refits,
        settings=settings,
        rng=np.random.default_rng(rng),
        device=torch_device,
        progress=progress,
    )
    rates = compute_growth_rates(adata, record, spaces.latent) if growth else None
    warn_if_poor_fit(record.report, key_added)

    adata = prepare_output(adata, copy=copy)
    write_record(adata, key_added, record)
    write_growth(adata, key_added, design, rates)
    return adata if copy else None
