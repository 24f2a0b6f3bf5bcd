"""Sparse cell-to-cell couplings from the Markov chain."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.transitions import ChainOptions, ConditionChain, read_growth_prior
from mioflow_sc.core.arrays.chunks import check_dense_size, map_rows, to_dense
from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.transitions.sparse_coupling import compute_sparse_coupling


def compute_cell_couplings(
    fit: FittedModel, condition: ConditionChain, n_draws: int, options: ChainOptions
) -> dict[tuple[float, float], sparse.csr_matrix]:
    """Return a sparse coupling per interval, with rows and columns in the order of `obs`."""
    snapshots = fit.snapshots[condition.arm.name]
    n_entries = max(sum(map(len, snapshots[:-1])), sum(map(len, snapshots[1:])))
    check_dense_size((n_entries, n_draws), "Pass a smaller `n_draws`.", item_bytes=12)
    latent = read_matrix(fit.adata, fit.record.input_key)
    if fit.autoencoder is not None:
        latent = map_rows(fit.autoencoder.encode, latent, width=fit.autoencoder.n_comps)
    latent = to_dense(latent)
    prior = read_growth_prior(fit)
    data = replace(
        condition.chain.data,
        marginals=[EmpiricalMeasure.from_points(latent[rows]) for rows in snapshots],
        priors=None if prior is None else [prior[rows] for rows in snapshots],
    ).denoise(condition.chain.data.denoiser)
    rng = np.random.default_rng(options.seed)
    couplings = []
    for step, (source, target) in enumerate(pairwise(snapshots)):
        plan = compute_sparse_coupling(condition.chain, data, step, n_draws, rng)
        couplings.append(sparse.csr_matrix(plan[np.argsort(source)][:, np.argsort(target)]))
    return dict(zip(pairwise(condition.arm.time_points.tolist()), couplings, strict=True))
