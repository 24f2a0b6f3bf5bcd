"""The map from real time to the progress through each interval."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval


@dataclass(frozen=True)
class TimeWarp:
    """A monotone map that takes time point `j` to `j`; it is linear outside the observed range."""

    time_points: np.ndarray
    #: For each interval, the progress as a cubic in the elapsed fraction of the interval, by
    #: ascending powers; shape (n_intervals, 4).
    coefficients: np.ndarray

    @classmethod
    def make_linear(cls, time_points: np.ndarray) -> TimeWarp:
        """Return the warp whose progress is the elapsed fraction of each interval."""
        return cls(time_points, np.tile([0.0, 1.0, 0.0, 0.0], (len(time_points) - 1, 1)))

    def find_interval(self, time: float) -> int:
        """Return the index of the interval that contains `time`, or of the nearest one."""
        return int(np.searchsorted(self.time_points[1:-1], time, side="right"))

    def warp_time(self, time: float) -> float:
        """Return the interval index of `time` plus the progress through that interval."""
        interval, fraction = self._locate(time)
        if 0 < fraction < 1:
            return interval + float(polyval(fraction, self.coefficients[interval]))
        return interval + fraction

    def compute_derivative(self, time: float) -> float:
        """Return the right derivative of `warp_time` at a time in the observed range."""
        interval, fraction = self._locate(time)
        slope = polyval(fraction, polyder(self.coefficients[interval]))
        return float(slope / np.diff(self.time_points)[interval])

    def _locate(self, time: float) -> tuple[int, float]:
        interval = self.find_interval(time)
        start, end = self.time_points[interval : interval + 2]
        return interval, float((time - start) / (end - start))
