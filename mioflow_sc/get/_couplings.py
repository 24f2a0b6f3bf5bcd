from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from scipy import sparse

from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._analysis.couplings import compute_cell_couplings
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.placement import move_model, select_device
from mioflow_sc._analysis.transitions import Blur, build_chain, resolve_chain_options
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.core.runtime.context import Seed
from mioflow_sc.core.runtime.device import Device

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def couplings(
    adata: AnnData,
    *,
    arm: Label | None = None,
    n_draws: Annotated[int, Bounds(1, 1000)] = 30,
    blur: Blur | None = None,
    rng: Seed | None = None,
    key: str = FLOW_KEY,
    device: Device = "auto",
) -> dict[tuple[float, float], sparse.csr_matrix]:
    """Return the cell-to-cell couplings of the Markov chain of :func:`~mioflow_sc.tl.fates`.

    All cells are covered by blocks, which are coupled by entropic optimal transport with the
    regularization and the growth of that chain. Each cell's successors are sampled from its block,
    so the result is sparse and its cost is linear in the number of cells.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow`.
    arm
        The arm, if there are several. Its cells include its baseline cells.
    n_draws
        The number of successors to sample for each cell, from 1 to 1,000.
    blur, rng
        As in :func:`~mioflow_sc.tl.fates`. None takes the value of the latest such call, so that
        both use one Markov chain, or else its default.
    key
        The key of the flow in `uns`.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available. A Dask input uses the CPU.

    Returns
    -------
    For each pair of consecutive times, a sparse matrix of the earlier by the later cells, both in
    the order of `obs`, as CellRank's `RealTimeKernel` takes it. A matrix sums to 1, and a row's
    sum is in proportion to that cell's growth.

    Examples
    --------
    >>> couplings = mf.get.couplings(adata)
    >>> len(couplings) == adata.obs["day"].nunique() - 1
    True
    """
    fit = load_model(adata, key)
    options = resolve_chain_options(adata, key, blur, rng, device=select_device(fit, device))
    fit = move_model(fit, options.device)
    return compute_cell_couplings(
        fit, build_chain(fit, fit.design.get_arm(arm), options), n_draws, options
    )
