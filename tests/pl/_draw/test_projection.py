import numpy as np

from mioflow_sc.pl._draw.projection import project_trajectories

STEPS = np.linspace(0.05, 0.95, 40)


def simulate_strip(rng):
    """Return cells along the first of ten axes, and noisy paths that move along it."""
    cells = np.c_[rng.random(3000), rng.normal(0, 0.02, (3000, 9))]
    paths = rng.normal(0, 0.02, (len(STEPS), 8, 10))
    paths[..., 0] += STEPS[:, None]
    return cells, paths


def test_projection_follows_curved_embedding():
    cells, paths = simulate_strip(np.random.default_rng(0))
    angle, radius = np.pi * cells[:, 0], 1 + cells[:, 1]
    projected = project_trajectories(
        paths, cells, radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    )
    angles = np.arctan2(projected.coordinates[..., 1], projected.coordinates[..., 0]) / np.pi
    assert np.abs(angles - STEPS[:, None]).mean() < 0.015  # less than the noise
    assert (np.diff(angles, axis=0) > 0).all()
    assert not projected.is_discontinuous.any()


def test_path_crosses_gap_once_with_no_point_inside():
    cells, paths = simulate_strip(np.random.default_rng(0))
    # The boundary is oblique, so for several steps a path has neighbors in both components.
    is_shifted = cells[:, 0] + 3 * cells[:, 2] > 0.5
    projected = project_trajectories(paths, cells, cells[:, :2] + is_shifted[:, None] * [0, 3])
    heights = projected.coordinates[..., 1]
    assert np.minimum(np.abs(heights), np.abs(heights - 3)).max() < 0.1
    assert (projected.is_discontinuous.sum(axis=0) == 1).all()
    assert np.array_equal(projected.is_discontinuous, np.abs(np.diff(heights, axis=0)) > 1)
