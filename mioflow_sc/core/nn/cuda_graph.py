"""CUDA graph capture. The networks are small, so kernel launches dominate the cost of a step."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class CudaGraphStep:
    """A training step that is captured on its second call, and replayed from then on."""

    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self._step = step
        self._call_count = 0
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream(device)

    def __call__(self, *batch: Tensor) -> Tensor:
        """Take one step on `batch`, whose shapes are the same in every call."""
        self._call_count += 1
        if self._call_count == 1:  # cuBLAS cannot initialize during a capture
            with self._use_side_stream():
                return self._step(*batch)
        if self._call_count == 2:
            self._inputs = [tensor.clone() for tensor in batch]
            with self._use_side_stream():
                # `torch.cuda.graph` synchronizes the device, which aborts other threads' captures.
                self._graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._output = self._step(*self._inputs)
                finally:
                    self._graph.capture_end()
        for buffer, tensor in zip(self._inputs, batch, strict=True):
            buffer.copy_(tensor)
        self._graph.replay()
        return self._output.clone()

    @contextmanager
    def _use_side_stream(self) -> Iterator[None]:
        """Run on the side stream that a capture requires, ordered with the current stream."""
        current = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(current)
        with torch.cuda.stream(self._stream):
            yield
        current.wait_stream(self._stream)
