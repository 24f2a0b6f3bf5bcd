"""A stored flow together with the AnnData that it has been verified against."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from mioflow_sc._adata.inputs.cells import compute_canonical_order
from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._adata.inputs.obs import Groups, read_groups
from mioflow_sc._adata.store.fingerprint import hash_arrays
from mioflow_sc._adata.store.flow import ConditionModels, FlowRecord, read_flow
from mioflow_sc._adata.store.space import get_output_key
from mioflow_sc.core.arrays.chunks import take_rows
from mioflow_sc.core.arrays.neighbors import find_nearest_neighbors
from mioflow_sc.core.arrays.pca import find_inliers
from mioflow_sc.core.autoencoder.model import Autoencoder
from mioflow_sc.core.genes.regression import MAX_CELLS
from mioflow_sc.core.runtime.parallel import map_in_threads

if TYPE_CHECKING:
    from anndata import AnnData


End = Literal["start", "end"]
_MAX_REFERENCE_CELLS = 10_000
_MAX_BLOCK_ENTRIES = 2**24


@dataclass(frozen=True)
class Trajectories:
    """The trajectories of one condition, over its time span."""

    arm: Condition
    times: np.ndarray
    states: np.ndarray  #: shape (n_times, n_paths, n_latent_dims)
    weights: np.ndarray  #: shape (n_times, n_paths)
    start_cells: np.ndarray
    start_inputs: np.ndarray


@dataclass(frozen=True)
class FittedModel:
    """A stored flow whose dependencies match `adata`."""

    adata: AnnData
    record: FlowRecord
    autoencoder: Autoencoder | None

    @property
    def design(self) -> Design:
        """The time axis and the arms."""
        return self.record.design

    @property
    def space_id(self) -> str:
        """A hash of the fingerprinted input coordinates, which identifies the input space."""
        return hash_arrays([self.record.dependencies[0].values])

    def get_models(self, arm: Condition) -> ConditionModels:
        """Return an arm's flow and ensemble."""
        return self.record.models[self.design.get_arm_index(arm.name)]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """Map input coordinates to the latent space."""
        return inputs if self.autoencoder is None else self.autoencoder.encode(inputs)

    def decode_with_residual(self, inputs: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """Return the input coordinates of cells that were at `inputs` and have moved to `latent`.

        `latent` may have leading axes, such as time.
        """
        return (
            latent
            if self.autoencoder is None
            else self.autoencoder.decode_with_residual(inputs, latent)
        )

    def build_obsm(self, latent: np.ndarray, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Return latent and input coordinates under the `obsm` keys of the fit."""
        spaces = {self.record.latent_key: latent, self.record.input_key: inputs}
        return {get_output_key(key): points for key, points in spaces.items()}

    def get_trajectories(self, arm: Condition) -> Trajectories:
        """Return the stored trajectories of one condition."""
        record = self.record
        in_arm = record.path_arms == self.design.get_arm_index(arm.name)
        in_span = (record.times >= arm.time_points[0]) & (record.times <= arm.time_points[-1])
        return Trajectories(
            arm=arm,
            times=record.times[in_span],
            states=record.trajectories[in_span][:, in_arm],
            weights=record.weights[in_span][:, in_arm],
            start_cells=record.start_cells[in_arm],
            start_inputs=record.start_inputs[in_arm],
        )

    def decode_trajectories(self, paths: Trajectories) -> list[np.ndarray]:
        """Return the input coordinates, shape (n_paths, n_input_dims), for each time."""
        return map_in_threads(partial(self.decode_with_residual, paths.start_inputs), paths.states)

    def simulate_ensemble(self, arm: Condition) -> list[Trajectories]:
        """Return the paths that each member of the ensemble gives from the same cells."""
        paths = self.get_trajectories(arm)
        members = []
        for seed, member in enumerate(self.get_models(arm).refits):
            rng = np.random.default_rng(seed)
            states, factors = member.flow.simulate(paths.states[0], paths.times, rng)
            weights = paths.weights[0] * member.start_weights * factors
            members.append(replace(paths, states=states, weights=weights))
        return members

    @cached_property
    def snapshots(self) -> dict[str, list[np.ndarray]]:
        """Cell indices per condition and time point, in canonical order; raises for a subset."""
        return self.design.index_snapshots(self.adata, self.cell_order)

    @cached_property
    def cell_order(self) -> np.ndarray:
        """The canonical order of the cells."""
        return compute_canonical_order(self.adata.obs_names)

    @cached_property
    def is_inlier(self) -> np.ndarray:
        """False for extreme outliers in the input space, shape (n_cells,); raises for a subset.

        The first `MAX_CELLS` cells are examined. A time point that consists of outliers is kept.
        """
        snapshots = [rows for arm in self.snapshots.values() for rows in arm]
        inputs = read_matrix(self.adata, self.record.input_key)
        examined = self.cell_order[:MAX_CELLS]
        mask = np.ones(self.adata.n_obs, bool)
        n_blocks = len(examined) * inputs.shape[1] // _MAX_BLOCK_ENTRIES + 1
        for rows in np.array_split(examined, n_blocks):
            mask[rows] = find_inliers(take_rows(inputs, rows))
        for rows in snapshots:
            mask[rows] |= not mask[rows].any()
        return mask

    def encode_cells(self, rows: np.ndarray) -> np.ndarray:
        """Return the latent coordinates of the cells at `rows`."""
        return self.encode(take_rows(read_matrix(self.adata, self.record.input_key), rows))

    def assign_trajectory_groups(self, paths: Trajectories, groupby: str, at: End) -> Groups:
        """Label each path by its start cell, or by the observed cell nearest to its end."""
        groups = read_groups(self.adata, groupby)
        step = 0 if at == "start" else -1
        rows = self.snapshots[paths.arm.name][step][:_MAX_REFERENCE_CELLS]
        _, nearest = find_nearest_neighbors(paths.states[step], self.encode_cells(rows), 1)
        return Groups(groups.codes[rows[nearest[:, 0]]], groups.names)


def load_model(adata: AnnData, key: str) -> FittedModel:
    """Return the flow in `uns[key]`, or raise ValueError if it is stale."""
    return FittedModel(adata, *read_flow(adata, key))
