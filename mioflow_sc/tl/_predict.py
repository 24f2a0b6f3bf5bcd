from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._adata.inputs.cells import Cells
from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.inputs.times import TimeLike
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.space import write_space
from mioflow_sc._analysis.cell_batches import select_cell_batches
from mioflow_sc._analysis.features import select_features
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.placement import move_model
from mioflow_sc._analysis.prediction import (
    build_prediction_obs,
    check_time_range,
    push_cells_forward,
)
from mioflow_sc._analysis.query import select_query_batches
from mioflow_sc._api import public_function
from mioflow_sc._validation import Label
from mioflow_sc.core.arrays.chunks import check_dense_size, map_rows
from mioflow_sc.core.runtime.context import Seed
from mioflow_sc.core.runtime.device import Device, resolve_device


@public_function
def predict(
    adata: AnnData,
    to: TimeLike,
    *,
    cells: Cells | None = None,
    query: AnnData | None = None,
    arm: Label | None = None,
    genes: Genes | None = None,
    gene_symbols: str | None = None,
    stochastic: bool = True,
    extrapolate: bool = False,
    key: str = FLOW_KEY,
    rng: Seed = 0,
    device: Device = "auto",
    progress: bool = True,
) -> AnnData:
    """Integrate cells from their own time to another, forward or backward.

    Each call gives one sample of the neural SDE for each cell, so repeat it with other values of
    `rng` for a distribution. Backward in time, the reverse-time SDE samples possible ancestors.
    A cell whose time is `to` is returned unchanged.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    to
        A label such as `"D4"`, a date or a timedelta, or a number in the unit of the fit's
        `time_points`.
    cells
        A mask or names. None takes the first time point, or every cell of a `query`.
    query
        Other cells to move: new cells with the same time column, after
        :func:`~mioflow_sc.pp.project`, or an earlier result of this function, which is continued.
        Coordinates in another space raise ValueError. If their space cannot be verified, as for
        an input without loadings, a warning is logged.
    arm
        The arm that cells of the baseline follow. Other cells follow their own.
    genes
        Genes to evaluate at the new positions, after :func:`~mioflow_sc.tl.decode_genes`.
    gene_symbols
        The column of `var` that `genes` are named from; None takes that of `tl.decode_genes`.
    stochastic
        True samples the SDE, which is trained on the Markov chain of :func:`~mioflow_sc.tl.fates`.
        False follows the probability-flow ODE, which has the same marginals and is deterministic.
    extrapolate
        Allow times outside the observed range, where no data inform the flow, by up to 10 times
        the length of the first or last interval.
    key
        The key of the flow in `uns`.
    rng
        A seed or a generator.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available.
    progress
        Show a progress bar.

    Returns
    -------
    A new AnnData with a row for each cell, and

    `obsm`
        The new positions, under the key of the latent space and under that of its input. If the
        input was `X`, its key here is `"X_input"`.
    `obs["weight"]`
        The growth factor of the cell's lineage since `start_time`; 1 without growth.
    `obs["start_time"]`, `obs[time_key]`
        When the cell was observed, and `to`. The other columns describe the cell as observed.
    `obs["predicted_time"]`, `obs["predicted_arm"]`
        The time and the arm from which the cell continues if the result is passed as `query`.
    `X`
        The `genes`, if any are asked for.

    Examples
    --------
    >>> predicted = mf.tl.predict(adata, 2.5, genes=adata.var_names[:3])
    >>> predicted.n_vars, sorted(predicted.obsm)
    (3, ['X_gae', 'X_pca'])
    """
    fit = move_model(load_model(adata, key), resolve_device(device))
    time = fit.design.axis.resolve(to)
    if query is None:
        selection = select_cell_batches(fit, cells, arm)
    else:
        selection = select_query_batches(fit, query, cells, arm)
    for batch in selection.batches:
        check_time_range(batch, time, extrapolate=extrapolate)
    if genes is not None:
        features = select_features(fit, key, genes, gene_symbols)
        names = features.names
        check_dense_size((len(selection.rows), len(names)), "Choose fewer `cells` or `genes`.")

    prediction = push_cells_forward(
        fit,
        selection,
        time,
        np.random.default_rng(rng),
        stochastic=stochastic,
        progress=progress,
    )
    source = adata if query is None else query
    obs = build_prediction_obs(source, selection, prediction, fit.design.axis.key)
    obsm = fit.build_obsm(prediction.latent, prediction.inputs)
    if genes is None:
        result = AnnData(obs=obs, obsm=obsm)
    else:
        values = map_rows(features.regression.predict, prediction.inputs, width=len(names))
        result = AnnData(values, obs=obs, var=pd.DataFrame(index=names), obsm=obsm)
    write_space(result, obsm, fit.space_id, fit.record.autoencoder)
    return result
