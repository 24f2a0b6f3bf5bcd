"""Device placement and host synchronization, on the simulated device of the benchmark."""

import runpy
from pathlib import Path

import pytest
import torch

import mioflow_sc as mf

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "operations.py"))
DEVICE = BENCHMARK["DEVICE"]
simulate_device = BENCHMARK["simulate_device"]


@pytest.mark.parametrize(
    ("function", "column"),
    [
        (lambda x: x.sum().item(), "host_reads"),
        (lambda x: bool(x[0] > 0), "host_reads"),
        (lambda x: x.cpu().numpy(), "host_reads"),
        (lambda x: x[x > 0], "host_reads"),
        (lambda x: x.new_tensor([1.0]), "uploads"),
        (lambda x: x.exp() + torch.ones(3), "device_errors"),
        (lambda x: torch.zeros(3, device=x.device).numpy(), "device_errors"),
    ],
)
def test_simulated_device_detects_each_kind_of_event(function, column):
    with simulate_device() as device:
        function(torch.ones(3, device=DEVICE))
    (counts,) = device.counts.values()
    del counts["operations"]
    assert counts == {column: 1}


@pytest.fixture(scope="module")
def fitted(make_two_lineages, run_gae_embed):
    """An AnnData that was fitted on the simulated device, and that device."""
    adata = make_two_lineages()
    settings = mf.tl.FlowSettings(warm_start_steps=25, local_steps=1, global_steps=1, n_paths=20)
    with simulate_device() as device:
        run_gae_embed(adata, device=DEVICE)
        mf.tl.mioflow(adata, "time", settings=settings, device=DEVICE)
    return adata, device


@pytest.mark.parametrize("phase", ["encoder", "decoder", "growth", "warm start"])
def test_training_loop_exchanges_no_value_with_the_host(fitted, phase):
    counts = fitted[1].counts[phase]
    assert counts["operations"] > counts["steps"] >= 20
    assert (counts["host_reads"], counts["uploads"]) == (0, 0)


def test_fit_mixes_no_devices(fitted):
    assert not fitted[1].errors


@pytest.mark.parametrize(
    ("function", "args", "options"),
    [
        (mf.tl.decode_genes, (), {}),
        (mf.tl.fates, ("lane",), {}),
        (mf.tl.predict, (2.5,), {}),
        (mf.tl.velocity, (), {}),
        (mf.tl.jacobian, (["Rise", "Fall"],), {}),
        (mf.tl.perturb, ({"Upper": 1.0},), {"groupby": "lane"}),
        (mf.get.couplings, (), {}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_inference_uses_the_device_and_mixes_none(fitted_two_lineages, function, args, options):
    with simulate_device() as device:
        function(fitted_two_lineages, *args, **options, device=DEVICE)
    assert sum(counts["operations"] for counts in device.counts.values()) > 0
    assert not device.errors
