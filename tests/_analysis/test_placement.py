"""Device placement, tested with torch's meta device, which needs no GPU."""

import dask.array
import pytest
import torch

import mioflow_sc as mf
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.placement import move_model, select_device

META = torch.device("meta")


def test_move_model_moves_a_copy_of_every_network(fitted_two_lineages):
    fit = load_model(fitted_two_lineages, "mioflow")
    for model, device in ((move_model(fit, META), "meta"), (fit, "cpu")):
        field = model.record.models[0].flow.field
        tensors = [*field.drift_parameters, field.log_noise, model.autoencoder.decoder.linear]
        assert {tensor.device.type for tensor in tensors} == {device}


def test_dask_input_stays_on_the_cpu(fitted_two_lineages, monkeypatch):
    monkeypatch.setattr("mioflow_sc._analysis.placement.resolve_device", lambda _: META)
    assert select_device(load_model(fitted_two_lineages, "mioflow"), "auto") == META
    fitted_two_lineages.obsm["X_pca"] = dask.array.from_array(fitted_two_lineages.obsm["X_pca"])
    assert select_device(load_model(fitted_two_lineages, "mioflow"), "auto").type == "cpu"


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (mf.tl.velocity, []),
        (mf.tl.jacobian, ["Rise"]),
        (mf.tl.predict, [1]),
        (mf.get.couplings, []),
    ],
)
def test_invalid_device_is_rejected(
    function, arguments, fitted_two_lineages, assert_raises_without_mutation
):
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "`device`"):
        function(fitted_two_lineages, *arguments, device="gpu")
