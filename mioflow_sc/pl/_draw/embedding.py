"""The two-dimensional embedding of a plot, and the coordinates of cells and trajectories in it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.matrices import format_slot, read_matrix, resolve_basis_key
from mioflow_sc.core.arrays.chunks import take_columns
from mioflow_sc.pl._draw.axes import set_labels
from mioflow_sc.pl._draw.projection import ProjectedTrajectories, project_trajectories

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from anndata import AnnData
    from matplotlib.axes import Axes

    from mioflow_sc._analysis.fitted_model import FittedModel, Trajectories

_DEFAULT_BASES = ("X_phate", "X_umap", "umap", "X_tsne", "tsne")
_AXIS_NAMES = {"pca": "PC", "umap": "UMAP", "phate": "PHATE", "tsne": "t-SNE", "gae": "Latent"}
_MAX_REFERENCE_CELLS = 20_000


@dataclass(frozen=True)
class PlotEmbedding:
    """Two columns of a representation, with their axis labels."""

    key: str
    columns: list[int]
    labels: list[str]

    def read_coordinates(self, adata: AnnData, cell_indices: np.ndarray) -> np.ndarray:
        """Return shape (n_cells, 2), with NaN for cells that the embedding does not cover."""
        matrix = read_matrix(adata, self.key)
        coordinates = take_columns(matrix, cell_indices, self.columns).astype(float)
        if not np.isfinite(coordinates).all(axis=1).any():
            raise ValueError(f"Expected finite coordinates in {format_slot(self.key)}, found none.")
        return coordinates

    def label_axes(self, ax: Axes) -> None:
        """Set the axis labels and remove the ticks, as scanpy's embedding plots do."""
        set_labels(ax, x=self.labels[0], y=self.labels[1])
        ax.set(xticks=[], yticks=[])

    def embed_trajectories(
        self,
        model: FittedModel,
        trajectories: Trajectories,
        aggregate: Callable[[np.ndarray], np.ndarray],
    ) -> ProjectedTrajectories:
        """Return the curves that `aggregate` selects or averages from `trajectories`.

        `aggregate` maps shape (n_times, n_paths, n_dims) to (n_times, n_curves, n_dims) for any
        `n_dims`. The result is exact in the latent space and the input space of `model`, and a
        nearest-neighbor projection in any other embedding.
        """
        states = trajectories.states
        if self.key == model.record.latent_key:
            coordinates = aggregate(states[..., self.columns])
        elif self.key == model.record.input_key:
            decoded = (model.decode_with_residual(trajectories.start_inputs, x) for x in states)
            coordinates = aggregate(np.array([inputs[:, self.columns] for inputs in decoded]))
        else:
            snapshots = model.snapshots[trajectories.arm.name]
            n_per_time = _MAX_REFERENCE_CELLS // len(snapshots)
            indices = np.concatenate([snapshot[:n_per_time] for snapshot in snapshots])
            reference = self.read_coordinates(model.adata, indices)
            is_finite = np.isfinite(reference).all(axis=1)
            latent = model.encode_cells(indices[is_finite])
            return project_trajectories(aggregate(states), latent, reference[is_finite])
        return ProjectedTrajectories(coordinates, np.zeros(coordinates.shape[:2], bool)[1:])


def find_embedding(
    adata: AnnData, basis: str | None, components: Sequence[int], fallback: str
) -> PlotEmbedding:
    """Resolve `basis`; None selects PHATE, UMAP or t-SNE if present, and otherwise `fallback`."""
    if basis is None:
        basis = next((key for key in _DEFAULT_BASES if key in adata.obsm), fallback)
    key = resolve_basis_key(adata, basis)
    n_columns = read_matrix(adata, key).shape[1]
    if len(components) != 2 or not all(number in range(1, n_columns + 1) for number in components):
        raise ValueError(
            f"Expected `components` to be two numbers from 1 to {n_columns}, the columns of "
            f"{format_slot(key)}; found {components!r}."
        )
    columns = [number - 1 for number in components]
    if key == "X":
        labels = list(adata.var_names[columns])
    elif isinstance(table := adata.obsm[key], pd.DataFrame):
        labels = list(map(str, table.columns[columns]))
    else:
        name = key.removeprefix("X_")
        labels = [f"{_AXIS_NAMES.get(name, name)} {number}" for number in components]
    return PlotEmbedding(key, columns, labels)
