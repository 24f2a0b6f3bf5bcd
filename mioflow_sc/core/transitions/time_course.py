"""The training data of one condition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.runtime.parallel import map_in_threads
from mioflow_sc.core.transitions.clones import CloneEvidence
from mioflow_sc.core.transitions.denoising import Denoiser


@dataclass(frozen=True)
class TimeCourseData:
    """One empirical measure for each time point, with its cells in random order."""

    time_points: np.ndarray
    marginals: Sequence[EmpiricalMeasure]
    growth: bool = True
    priors: Sequence[np.ndarray] | None = None  #: each cell's log growth over a mean interval
    sizes: np.ndarray | None = None  #: the true population size at each time point
    clones: list[CloneEvidence] | None = None  #: one for each interval
    #: The denoiser and its output for each time point, once `denoise` has been called.
    denoiser: Denoiser | None = None
    denoised: Sequence[np.ndarray] = ()

    @property
    def n_intervals(self) -> int:
        """The number of pairs of consecutive time points."""
        return len(self.time_points) - 1

    def denoise(self, denoiser: Denoiser | None = None) -> TimeCourseData:
        """Return the data with denoised coordinates, by `denoiser` or by one fitted to it."""
        if denoiser is None and self.denoiser is not None:
            return self
        snapshots = [marginal.points for marginal in self.marginals]
        denoiser = denoiser or Denoiser.fit(snapshots)
        return replace(self, denoiser=denoiser, denoised=map_in_threads(denoiser, snapshots))

    def get_denoised_marginal(self, step: int) -> EmpiricalMeasure:
        """Return time point `step` in the coordinates of the transport cost."""
        return EmpiricalMeasure(self.denoised[step], self.marginals[step].weights)

    def compute_prior_factors(self, step: int) -> np.ndarray:
        """Return the prior growth of the cells of time point `step`, up to a common factor."""
        log_factors = np.zeros(len(self.marginals[step]))
        if self.priors is not None:
            durations = np.diff(self.time_points)
            log_factors += self.priors[step] * durations[step] / durations.mean()
        if self.clones is not None and self.growth:
            # The clones measure what the prior guesses, so they replace it by their weight.
            log_factors *= 1 - self.clones[step].weight
            scores = self.denoised[step] @ self.clones[step].growth
            log_factors += np.clip(scores, *np.quantile(scores, [0.01, 0.99]))
        return np.exp(log_factors - log_factors.max())

    def reweight(self, factors: Sequence[np.ndarray]) -> TimeCourseData:
        """Multiply the cell weights of each time point by `factors`, and drop cells at zero."""
        masks = [each > 0 for each in factors]
        marginals = [
            EmpiricalMeasure.from_points(marginal.points, marginal.weights * each)[mask]
            for marginal, each, mask in zip(self.marginals, factors, masks, strict=True)
        ]
        denoised = [each[mask] for each, mask in zip(self.denoised, masks, strict=False)]
        priors = self.priors and [each[mask] for each, mask in zip(self.priors, masks, strict=True)]
        return replace(self, marginals=marginals, priors=priors, denoised=denoised)

    def drop_time_point(self, time: float) -> TimeCourseData:
        """Return the data without `time`, and without the evidence of clones."""
        steps = np.flatnonzero(self.time_points != time).tolist()
        return TimeCourseData(
            growth=self.growth,
            time_points=self.time_points[steps],
            marginals=[self.marginals[step] for step in steps],
            priors=self.priors and [self.priors[step] for step in steps],
            sizes=None if self.sizes is None else self.sizes[steps],
        )

    def transform(self, function: Callable[[np.ndarray], np.ndarray]) -> TimeCourseData:
        """Return the data with `function` applied to the points of each time point."""
        marginals = [EmpiricalMeasure(function(m.points), m.weights) for m in self.marginals]
        return replace(self, marginals=marginals, denoiser=None, denoised=())
