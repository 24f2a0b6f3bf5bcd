from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.features import select_features
from mioflow_sc._analysis.fitted_model import End, load_model
from mioflow_sc._analysis.gene_trends import evaluate_paths
from mioflow_sc._analysis.measured_means import measure_conditions
from mioflow_sc._api import public_function
from mioflow_sc.core.arrays.chunks import check_dense_size


@public_function
def trajectories(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    groupby: str | None = None,
    at: End = "end",
    gene_symbols: str | None = None,
    key: str = FLOW_KEY,
) -> AnnData:
    """Return the stored paths, with a row for each path at each time.

    For a table, use :func:`scanpy.get.obs_df` on the result.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    genes
        Genes to evaluate along the paths, after :func:`~mioflow_sc.tl.decode_genes`, or numeric
        columns of `obs` or of a table in `obsm`.
    groupby
        A column of `obs` by which to label the paths.
    at
        Whether a path takes the group of the cells around its `"end"`, or of its `"start"` cell.
    gene_symbols
        The column of `var` that `genes` are named from; None takes that of `tl.decode_genes`.
    key
        The key of the flow in `uns`.

    Returns
    -------
    A new AnnData with

    `obs`
        `path`, `time`, `weight`, `start_cell`, `arm` and, with `groupby`, `group`.
    `obsm`
        The positions, under the key of the latent space and under that of its input. If the
        input was `X`, its key here is `"X_input"`.
    `X`
        The `genes`, if any. Their weighted means are those of :func:`~mioflow_sc.get.gene_trends`
        for the same `groupby` and `at`.

    Examples
    --------
    >>> paths = mf.get.trajectories(adata, adata.var_names[:2])
    >>> list(paths.obs.columns)
    ['path', 'time', 'weight', 'start_cell', 'arm']
    """
    fit = load_model(adata, key)
    arms = [fit.get_trajectories(arm) for arm in fit.design.arms]
    n_rows = sum(paths.weights.size for paths in arms)
    check_dense_size((n_rows, fit.record.start_inputs.shape[1]), "Fit on a PCA, or fewer paths.")
    if genes is not None:
        features = select_features(fit, key, genes, gene_symbols)
        check_dense_size(
            (n_rows, len(features.names)), "Choose fewer `genes`, or use `get.gene_trends`."
        )

    tables = []
    path_offset = 0
    for paths in arms:
        time, path = np.indices(paths.weights.shape).reshape(2, -1)
        table = {
            "path": path_offset + path,
            "time": paths.times[time],
            "weight": paths.weights.ravel(),
            "start_cell": paths.start_cells[path],
            "arm": paths.arm.name,
        }
        if groupby is not None:
            groups = fit.assign_trajectory_groups(paths, groupby, at)
            table["group"] = pd.Categorical.from_codes(groups.codes[path], groups.names)
        tables.append(pd.DataFrame(table))
        path_offset += len(paths.start_cells)
    obs = pd.concat(tables).set_axis(np.arange(n_rows).astype(str))
    obs = obs.astype({"start_cell": "category", "arm": "category"})

    latent = np.vstack([points for paths in arms for points in paths.states])
    inputs = [
        points.astype(np.float32) for paths in arms for points in fit.decode_trajectories(paths)
    ]
    obsm = fit.build_obsm(latent, np.vstack(inputs))
    if genes is None:
        return AnnData(obs=obs, obsm=obsm)
    conditions = measure_conditions(features, key, groupby, at)
    values = np.vstack([evaluate_paths(features, each) for each in conditions])
    return AnnData(values, obs=obs, var=pd.DataFrame(index=features.names), obsm=obsm)
