import torch

from mioflow_sc.core.training.interpolants import evaluate_interpolants


def test_interpolant_joins_its_end_points_and_returns_its_derivative(context):
    controls = context.sample_normal(4, 3)
    progress = torch.linspace(0, 1, 5)[:, None]
    (positions, velocities), (derivatives, _) = torch.autograd.functional.jvp(
        lambda u: evaluate_interpolants(controls, u), progress, torch.ones_like(progress)
    )
    torch.testing.assert_close(positions[[0, -1]], controls[:2])
    torch.testing.assert_close(velocities, derivatives)
