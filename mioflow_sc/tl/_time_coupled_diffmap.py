"""`tl.time_coupled_diffmap`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.matrices import resolve_basis_key
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.geometry import SpectralRecord, write_embedding
from mioflow_sc._adata.store.serialization import check_key_available, prepare_output
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.geometry import (
    check_not_input,
    log_connected_components,
    read_points,
    simulate_points,
)
from mioflow_sc._api import public_function
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.core.geometry.graph import MAX_NEIGHBORS, build_affinity_graph
from mioflow_sc.core.geometry.time_coupled import compute_time_coupled_map

if TYPE_CHECKING:
    from collections.abc import Sequence

    from anndata import AnnData

    from mioflow_sc.core.geometry.kernels import Kernel
    from mioflow_sc.core.runtime.context import Seed


@public_function
def time_coupled_diffmap(
    adata: AnnData,
    use_reps: Sequence[str] | None = None,
    *,
    key: str = FLOW_KEY,
    arm: Label | None = None,
    n_comps: Annotated[int, Bounds(1)] = 15,
    density_exponent: Annotated[float, Bounds(0, 1)] = 1.0,
    kernel: Kernel = "gaussian",
    n_neighbors: Annotated[int, Bounds(1, MAX_NEIGHBORS)] = 15,
    key_added: str = "X_tcdm",
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    r"""Embed cells by their neighborhoods at all times jointly (Marshall and Hirn 2018).

    Each time has a Markov operator :math:`P_k` on the same cells, and the coordinates are the
    scaled singular vectors of :math:`P_m \cdots P_1`. Cells that are neighbors at any time get
    similar coordinates. For static cells, this is :func:`diffusion_map` with `diffusion_time=m`.

    Parameters
    ----------
    adata
        Observations measured at several times, or a time course with a fitted flow.
    use_reps
        One key of `obsm` for each time, in time order. By default, the fitted flow integrates
        every cell without noise from its own time to each observed time point.
    key
        The key of the flow, used if `use_reps` is None.
    arm
        The condition, if the flow has several. Cells outside it and its baseline get NaN.
    n_comps, density_exponent, kernel, n_neighbors
        As in :func:`diffusion_map`. Bandwidths are computed separately for each time.
    key_added
        The key of the result.
    rng
        A seed or a random generator.
    copy
        Write to a copy of `adata`, and return it.

    Returns
    -------
    None, or the copy. Writes

    `obsm[key_added]`
        The coordinates, shape (n_cells, n_comps), for `sc.pl.embedding(adata, "tcdm")`.
    `uns[key_added]`
        `spectrum` (the singular value of each coordinate), `params`, and the number of connected
        components of the union of the graphs.

    Examples
    --------
    >>> import mioflow_sc as mf
    >>> tree = mf.datasets.branching_tree(200)
    >>> tree.obsm["early"], tree.obsm["late"] = tree.X[:, :10], tree.X
    >>> mf.tl.time_coupled_diffmap(tree, ["early", "late"], n_comps=5)
    >>> tree.obsm["X_tcdm"].shape
    (200, 5)
    """
    check_key_available(adata, key_added, SpectralRecord)
    params: dict[str, object] = {
        "density_exponent": density_exponent,
        "kernel": kernel,
        "n_neighbors": n_neighbors,
    }
    if use_reps is None:
        model = load_model(adata, key)
        check_not_input(key_added, [model.record.input_key, model.record.latent_key])
        condition = model.design.get_arm(None if arm is None else str(arm))
        matrices, point_indices = simulate_points(model, condition)
        params |= {"key": key, "arm": condition.name}
    else:
        keys = _resolve_time_keys(adata, use_reps, arm)
        check_not_input(key_added, keys)
        matrices, point_indices = read_points(adata, keys)
        params["use_reps"] = np.array(keys, object)

    rng = np.random.default_rng(rng)
    affinities = (
        build_affinity_graph(matrix, kernel, n_neighbors, rng).affinity for matrix in matrices
    )
    result = compute_time_coupled_map(affinities, n_comps, density_exponent, rng)
    log_connected_components(result.n_connected_components)

    record = SpectralRecord(result.values, result.n_connected_components, params)
    adata = prepare_output(adata, copy=copy)
    write_embedding(adata, key_added, result.coordinates, point_indices, record)
    return adata if copy else None


def _resolve_time_keys(adata: AnnData, use_reps: Sequence[str], arm: Label | None) -> list[str]:
    if arm is not None:
        raise ValueError(f"arm={arm!r} selects a condition of a flow, and requires use_reps=None.")
    if len(use_reps) < 2:
        raise ValueError(
            f"Expected `use_reps` to list obsm keys for two or more times, found {use_reps!r}. "
            "For one time, run `mf.tl.diffusion_map(adata)`."
        )
    return [resolve_basis_key(adata, key) for key in use_reps]
