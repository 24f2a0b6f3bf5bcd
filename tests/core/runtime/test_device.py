from unittest.mock import Mock

import pytest
import torch

from mioflow_sc.core.runtime.device import _probe_device, resolve_device


@pytest.fixture
def cuda_kernel(monkeypatch):
    """Report CUDA as available, and return the mock that stands for the test kernel."""
    kernel = Mock()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", kernel)
    _probe_device.cache_clear()
    yield kernel
    _probe_device.cache_clear()


def test_auto_selects_working_cuda_device_and_probes_once(cuda_kernel):
    assert [resolve_device("auto").type for _ in range(2)] == ["cuda", "cuda"]
    cuda_kernel.assert_called_once()
    assert resolve_device(torch.device("cuda", 1)) == torch.device("cuda:1")


def test_failing_kernel_falls_back_for_auto_and_raises_for_cuda(cuda_kernel, caplog):
    cuda_kernel.side_effect = RuntimeError("CUDA error: no kernel image is available\nDetails")
    assert resolve_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(ValueError, match=r"no kernel image.*device='cpu'"):
        resolve_device("cuda")


def test_auto_selects_cpu_without_cuda(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto").type == "cpu"
    assert not caplog.text


@pytest.mark.parametrize(
    ("device", "message"),
    [("cuda:1", "requires a CUDA device"), ("gpu", "found 'gpu'"), ("cuda:x", "found 'cuda:x'")],
)
def test_unavailable_device_raises(device, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match=message):
        resolve_device(device)
