import pytest
import torch

from mioflow_sc.core.dynamics.vector_field import VectorField


@pytest.fixture(scope="session")
def make_field():
    """A function that builds a field in two dimensions from functions of the position."""

    def make(velocity=torch.zeros_like, *, score=torch.zeros_like, growth=None, noise=(0.0,)):
        return VectorField(
            lambda inputs: torch.cat([velocity(inputs[:, :2]), score(inputs[:, :2])], dim=1),
            *torch.zeros(2, 2 * len(noise) + 1, 4),
            growth and (lambda inputs: growth(inputs[:, :2])),
            torch.tensor(noise).log(),
            has_score=True,
        )

    return make


@pytest.fixture(scope="session")
def rotate():
    """The velocity of a rotation about the origin, by one radian per interval."""
    return lambda x: torch.stack([-x[:, 1], x[:, 0]], dim=1)
