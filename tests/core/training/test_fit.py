from dataclasses import replace

import numpy as np
import pytest

from mioflow_sc.core.runtime.context import TrainingContext
from mioflow_sc.core.training.fit import fit_flows
from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.core.transitions.markov_chain import MarkovChain

SHIFT = np.array([6.0, 0.0])
#: No warm start, and no loss but the marginal loss.
MARGINAL_ONLY = FlowSettings(
    warm_start_steps=0, local_steps=60, global_steps=0, energy_weight=0, density_weight=0, width=32
)


@pytest.fixture(scope="module")
def make_gaussians(make_data):
    """A function that makes unit Gaussians whose means are `multiples` of `SHIFT`."""

    def make(multiples, times=None, n_cells=100, **options):
        rng = np.random.default_rng(0)
        snapshots = [k * SHIFT + rng.normal(size=(n_cells, 2)) for k in multiples]
        return make_data(snapshots, times, **options)

    return make


def compute_displacement(flow, data):
    start = data.marginals[0].points
    return (flow.push_forward(start, *data.time_points[[0, -1]])[0] - start).mean(axis=0)


def test_paths_between_translated_gaussians_have_constant_velocity(make_gaussians, fit_flow):
    data = make_gaussians([0, 1], [0, 4], n_cells=400, growth=True)
    start = data.marginals[0].points
    times = np.linspace(0, 4, 5)
    positions, factors = fit_flow(data, FlowSettings()).simulate(start, times)
    errors = positions - (start + SHIFT * times[:, None, None] / 4)
    assert np.abs(errors.mean(axis=1)).max() < 0.2
    assert np.linalg.norm(errors, axis=2).mean(axis=1).max() < 0.4
    assert np.abs(np.log(factors)).max() < 0.2


@pytest.mark.parametrize("phase", ["local", "global"])
def test_each_phase_learns_a_translation_from_the_marginal_loss(make_gaussians, fit_flow, phase):
    data = make_gaussians([0, 0.5, 1], n_cells=60)
    flow = fit_flow(data, replace(MARGINAL_ONLY, **{"local_steps": 0, f"{phase}_steps": 60}))
    np.testing.assert_allclose(compute_displacement(flow, data), SHIFT, atol=0.6)


def test_energy_loss_limits_the_speed_and_density_loss_opposes_it(make_gaussians, fit_flow):
    data = make_gaussians([0, 1])
    settings = replace(MARGINAL_ONLY, energy_weight=0.5, batch_size=128)
    flow = fit_flow(data, settings)
    displacement = compute_displacement(flow, data)[0]
    # (shift - v) + weight * v**2 is smallest at v = 1 / (2 * weight), in units of `flow.scale`.
    assert displacement == pytest.approx(flow.scale, rel=0.2)
    attracted = fit_flow(data, replace(settings, density_weight=2))
    assert compute_displacement(attracted, data)[0] > displacement + 1


@pytest.mark.slow
def test_diffusion_is_learned_from_a_point_mass(make_data, fit_flow, rng):
    snapshots = [np.zeros((200, 2)), *[rng.normal(size=(200, 2))] * 2]
    flow = fit_flow(make_data(snapshots), replace(MARGINAL_ONLY, local_steps=120, diffusion=0.2))
    spreading, stationary = flow.field.log_noise.exp()
    assert spreading > 2 * stationary
    assert flow.push_forward(snapshots[0], 0, 1, rng)[0].std() == pytest.approx(1, abs=0.25)


def test_population_sizes_set_the_total_weight(make_gaussians, fit_flow):
    data = make_gaussians([0, 0, 0], growth=True, sizes=np.array([10, 40, 5]))
    flow = fit_flow(data, FlowSettings(warm_start_steps=20, local_steps=0, global_steps=0))
    _, factors = flow.simulate(data.marginals[0].points, np.array([0, 0.5, 1, 2]))
    np.testing.assert_allclose(factors.mean(axis=1), [1, 2, 4, 0.5], rtol=0.03)


def test_divergence_raises(make_gaussians, fit_flow):
    with pytest.raises(FloatingPointError, match="diverged"):
        fit_flow(make_gaussians([0, 1]), FlowSettings(warm_start_steps=20, learning_rate=1e12))


@pytest.mark.parametrize("n_simulation_steps", [0, 3], ids=["bridge_matching", "all_phases"])
def test_member_is_independent_of_the_data_of_other_members(
    make_gaussians, make_data, rng, n_simulation_steps
):
    steps = dict.fromkeys(["local_steps", "global_steps"], n_simulation_steps)
    settings = FlowSettings(warm_start_steps=30, width=16, **steps)
    data = make_gaussians([0, 1, 2])
    chain = MarkovChain.fit(data, rng)
    positions = []
    for other in make_gaussians([0, -1, 1]), make_data(50 * rng.lognormal(size=(3, 170, 2))):
        chains = [chain, MarkovChain.fit(other, rng)]
        flow = fit_flows(chains, settings, TrainingContext(np.random.default_rng(0)))[0].flow
        positions.append(flow.push_forward(data.marginals[0].points, 0, 2)[0])
    # Sinkhorn stops when the whole batch has converged, so its tolerance enters the losses.
    np.testing.assert_allclose(*positions, atol=1e-2 if n_simulation_steps else 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_symmetric_bifurcation_stays_symmetric_over_a_long_course(make_data, fit_flow, seed):
    rng = np.random.default_rng(seed)
    times = np.linspace(0, 1, 40)
    points = rng.normal(0, 0.3, (len(times), 2000, 32))
    points[:, :, 0] += 10 * times[:, None]
    points[:, :, 1] += 8 * np.maximum(times[:, None] - 0.3, 0) * np.resize([-1, 1], 2000)
    flow = fit_flow(make_data(points, list(times), growth=True), FlowSettings())
    ends, weights = flow.push_forward(points[0], 0, 1, rng)
    assert np.average(ends[:, 1] > 0, weights=weights) == pytest.approx(0.5, abs=0.1)
