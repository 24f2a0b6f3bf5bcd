import numpy as np
import pytest

from mioflow_sc.core.ot.measure import EmpiricalMeasure
from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.fit import fit_flows
from mioflow_sc.core.transitions.markov_chain import MarkovChain
from mioflow_sc.core.transitions.time_course import TimeCourseData


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def context(rng):
    return TrainingContext(rng)


@pytest.fixture(scope="session")
def make_data():
    """A function that makes a time course of point arrays, by default without growth."""

    def make(snapshots, times=None, **options):
        times = np.array(times or range(len(snapshots)), float)
        marginals = [EmpiricalMeasure.from_points(points) for points in snapshots]
        return TimeCourseData(times, marginals, **{"growth": False} | options)

    return make


@pytest.fixture(scope="session")
def sample_mixture():
    """A function that samples unit Gaussians 12 apart; it returns shuffled points and labels."""

    def sample(counts, rng, *, n_dims=10, drift=0.0):
        labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        points = rng.normal(size=(len(labels), n_dims))
        points[:, 0] += 12 * labels
        points[:, 1] += drift
        return points, labels

    return sample


@pytest.fixture(scope="session")
def fit_flow():
    """A function that fits the chain and the flow of one time course."""

    def fit(data, settings, *, blur=1.0):
        rng = np.random.default_rng(0)
        chain = MarkovChain.fit(data, rng, blur=blur)
        return fit_flows([chain], settings, TrainingContext(rng))[0].flow

    return fit
