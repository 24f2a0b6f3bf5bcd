"""Placement of a fitted model on a torch device."""

from __future__ import annotations

from dataclasses import replace

import torch

from mioflow_sc._adata.inputs.matrices import read_matrix
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc.core.arrays.chunks import Matrix, is_dask
from mioflow_sc.core.nn.tensor_tree import move_to_device
from mioflow_sc.core.runtime.device import CPU, Device, resolve_device


def select_device(fit: FittedModel, device: Device, *matrices: Matrix) -> torch.device:
    """Resolve `device`, or return the CPU for a Dask input, whose workers may have no GPU."""
    resolved = resolve_device(device)
    inputs = read_matrix(fit.adata, fit.record.input_key)
    return CPU if any(map(is_dask, (inputs, *matrices))) else resolved


def move_model(fit: FittedModel, device: torch.device) -> FittedModel:
    """Return `fit` with its autoencoder and the main flow of each condition on `device`."""
    models = [replace(each, flow=move_to_device(each.flow, device)) for each in fit.record.models]
    return replace(
        fit,
        record=replace(fit.record, models=models),
        autoencoder=move_to_device(fit.autoencoder, device),
    )
