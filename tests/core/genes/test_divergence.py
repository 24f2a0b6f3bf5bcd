import numpy as np
import pytest

from mioflow_sc.core.genes.divergence import summarize_divergence
from mioflow_sc.core.genes.jackknife import Effects


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([0, 0, 0, 4], (4, 8, 6)),
        ([0, -2, -4, -1], (-4, 4, 1)),
        ([3, 3, 4, 3], (4, 4, 0)),
        ([3, 0, 4, 3], (4, 4, 2.5)),
        ([0, 0, 0, 0], (0, 0, 0)),
    ],
)
def test_effect_peak_and_onset(differences, expected):
    steps = [Effects(np.array([each]), np.ones(1), np.array([0.01])) for each in differences]
    effects, peak_times, onset_times = summarize_divergence(np.array([0.0, 1, 4, 8]), steps)
    assert (effects.values[0], peak_times[0], onset_times[0]) == pytest.approx(expected)
    assert effects.pvalues == pytest.approx([0.04])
