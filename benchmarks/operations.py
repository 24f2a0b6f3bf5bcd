"""Count the tensor operations and host synchronizations of a default fit, without a GPU.

    python benchmarks/operations.py

The fit runs on simulated cells and on a simulated device: its tensors are CPU tensors with a mark,
which every operation passes on. An operation that a GPU would reject, because it mixes marked and
unmarked tensors or converts a marked one to NumPy, is counted as a device error.
"""

from collections import Counter, defaultdict
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pandas as pd
import scanpy as sc
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode  # the documented import path

from mioflow_sc import datasets, pp, tl
from mioflow_sc.core.autoencoder import encoder
from mioflow_sc.core.nn import optimize
from mioflow_sc.core.runtime import device as device_module
from mioflow_sc.core.runtime import parallel
from mioflow_sc.core.training import simulation

DEVICE = torch.device("cpu", 1)
COLUMNS = ["steps", "operations", "host_reads", "uploads", "device_errors"]
OUTSIDE_LOOPS = "outside the training loops"

#: ATen operations that return a value to the host, or whose output shape depends on values.
_SYNCHRONIZING = {
    "_local_scalar_dense", "is_nonzero", "equal", "nonzero", "masked_select", "bincount",
    "_unique2", "unique_dim", "_linalg_check_errors",
}  # fmt: skip


def iter_tensors(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from iter_tensors(item)


def is_on_device(tensor):
    return getattr(tensor, "is_on_simulated_device", False)


class SimulatedDevice(TorchFunctionMode):
    """Marks the tensors of `DEVICE`, and keeps the counts of each phase."""

    def __init__(self):
        super().__init__()
        self.counts = defaultdict(Counter)
        self.errors = set()
        self.phase = OUTSIDE_LOOPS
        self.is_device_call = False

    def increment(self, column):
        self.counts[self.phase][column] += 1

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name == "__get__" and function.__self__.__name__ == "device":
            return DEVICE if is_on_device(args[0]) else function(*args)

        tensors = list(iter_tensors([*args, *kwargs.values()]))
        has_device_input = any(map(is_on_device, tensors))
        target = kwargs.get("device") or next((a for a in args if type(a) is torch.device), None)
        is_device_output = has_device_input if target is None else target == DEVICE
        if name == "cpu":
            is_device_output = False
        elif kwargs.get("non_blocking"):  # torch's Adam moves its learning rate to the true device
            is_device_output = has_device_input
        if has_device_input and not self._is_valid_on_device(name, tensors):
            self.increment("device_errors")
            self.errors.add(name)

        is_transfer = name in ("to", "cpu") and is_device_output != has_device_input
        if has_device_input and (is_transfer or name == "tolist"):
            self.increment("host_reads")
        elif is_device_output and (is_transfer or name in ("tensor", "as_tensor", "new_tensor")):
            self.increment("uploads")

        self.is_device_call = has_device_input or is_device_output
        result = function(*args, **kwargs)
        self.is_device_call = False
        if is_transfer:
            result = result.clone()
        if is_device_output:
            for tensor in iter_tensors(result):
                tensor.is_on_simulated_device = True
        return result

    @staticmethod
    def _is_valid_on_device(name, tensors):
        if name in ("numpy", "__array__"):
            return False
        if name == "__getitem__":  # indices may be on the host
            return is_on_device(tensors[0])
        return all(is_on_device(tensor) or tensor.ndim == 0 for tensor in tensors)


class OperationCounter(TorchDispatchMode):
    """Counts the ATen operations on the simulated device, those of backward passes included."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if self.device.is_device_call:
            name = function.overloadpacket.__name__
            if not function.is_view:
                self.device.increment("operations")
            has_mask = name == "index" and any(t.dtype == torch.bool for t in iter_tensors(args[1]))
            if name in _SYNCHRONIZING or has_mask:
                self.device.increment("host_reads")
        return function(*args, **kwargs or {})


class InlineExecutor(Executor):
    """Runs tasks in the calling thread, because torch modes are thread-local."""

    def __init__(self, *args, **kwargs):
        pass

    def submit(self, function, /, *args, **kwargs):
        future = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def simulate_device():
    """Yield a `SimulatedDevice`, which the public calls use if they get `device=DEVICE`."""
    device = SimulatedDevice()
    minimize_loss = optimize.minimize_loss

    def minimize_in_phase(compute_loss, groups, batches, n_steps, context, *, phase, **options):
        last_step = device.counts[phase]["steps"] + n_steps

        def finish_step(n_members):
            device.increment("steps")
            if device.counts[phase]["steps"] == last_step:
                device.phase = OUTSIDE_LOOPS

        device.phase = phase
        context = replace(context, progress_bar=SimpleNamespace(update=finish_step))
        return minimize_loss(
            compute_loss, groups, batches, n_steps, context, phase=phase, **options
        )

    with ExitStack() as stack:
        stack.enter_context(patch.object(device_module, "CPU", DEVICE))
        stack.enter_context(patch.object(parallel, "ThreadPoolExecutor", InlineExecutor))
        for module in (optimize, simulation, encoder):
            stack.enter_context(patch.object(module, "minimize_loss", minimize_in_phase))
        stack.enter_context(device)
        stack.enter_context(OperationCounter(device))
        yield device


def tabulate_counts(device):
    """Return the `COLUMNS` of each phase."""
    rows = {phase: [counts[each] for each in COLUMNS] for phase, counts in device.counts.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=COLUMNS)


def main():
    adata = datasets.simulate_differentiation()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    print(f"{adata.n_obs} simulated cells at {adata.obs['day'].nunique()} time points")
    for function, args in (pp.gae_embed, ()), (tl.mioflow, ("day",)):
        with simulate_device() as device:
            function(adata, *args, device=DEVICE, progress=False)
        print(f"\n{function.__name__}\n{tabulate_counts(device).to_string()}")


if __name__ == "__main__":
    main()
