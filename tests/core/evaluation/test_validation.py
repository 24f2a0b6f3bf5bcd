import numpy as np
import pytest

from mioflow_sc.core.evaluation.validation import evaluate_marginals, split_train_validation
from mioflow_sc.core.training.settings import FlowSettings


@pytest.fixture
def score_translation(make_data, fit_flow, rng):
    def score(n_cells, n_steps):
        snapshots = [rng.normal([mean, 0], size=(n_cells, 2)) for mean in (0, 6)]
        train, validation = split_train_validation(make_data(snapshots))
        settings = FlowSettings(warm_start_steps=n_steps, local_steps=1, global_steps=0)
        return evaluate_marginals(fit_flow(train, settings), train, validation, rng)[0]

    return score


@pytest.mark.parametrize(("n_steps", "is_poor"), [(0, True), (200, False)])
def test_only_an_untrained_flow_is_poor(score_translation, n_steps, is_poor):
    assert score_translation(300, n_steps).poor is is_poor


def test_time_point_with_few_cells_has_no_verdict(score_translation):
    score = score_translation(79, 0)
    assert (score.n_unseen, score.poor) == (0, False)
    assert np.isnan(score.model)


def test_split_is_disjoint_and_keeps_the_first_and_the_small_time_points(make_data, rng):
    data = make_data([rng.normal(size=(size, 2)) for size in (400, 79, 80, 400)])
    train, validation = split_train_validation(data)
    assert list(map(len, validation)) == [0, 0, 8, 20]
    for full, kept, held_out in zip(data.marginals, train.marginals, validation, strict=True):
        np.testing.assert_array_equal(np.vstack([kept.points, held_out]), full.points)
