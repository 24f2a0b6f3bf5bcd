import numpy as np
import pytest
import torch

from mioflow_sc.core.ot.sampling import sample_categorical, sample_stratified


def test_every_subsample_has_the_exact_mass_of_each_stratum(rng):
    strata = rng.choice(4, 2000, p=[0.6, 0.25, 0.1, 0.05])
    weights = rng.dirichlet(np.ones(2000))
    for indices, importance in zip(
        *sample_stratified(weights, strata, 100, rng, n_samples=8), strict=True
    ):
        assert len(set(indices)) == 100
        masses = np.bincount(strata[indices], importance)
        np.testing.assert_allclose(masses, np.bincount(strata, weights))


def test_rare_stratum_is_oversampled_and_keeps_its_mass(rng):
    strata = (rng.permutation(4000) < 20).astype(int)
    indices, weights = sample_stratified(np.full(4000, 1 / 4000), strata, 384, rng, n_samples=8)
    assert (strata[indices].sum(axis=1) >= 7).all()  # simple random sampling expects 1.9
    np.testing.assert_allclose((weights * strata[indices]).sum(axis=1), 0.005)


def test_subsamples_are_disjoint_if_the_points_suffice(rng):
    indices, _ = sample_stratified(np.full(800, 1 / 800), np.arange(800) % 2, 100, rng, n_samples=8)
    assert sorted(indices.ravel()) == list(range(800))


def test_weighted_mean_is_unbiased(rng):
    values = np.linspace(0, 1, 200)
    weights = values**4 / (values**4).sum()
    indices, importance = sample_stratified(weights, np.zeros(200, int), 80, rng, n_samples=100)
    estimates = (values[indices] * importance).sum(axis=1)
    assert estimates.mean() == pytest.approx(weights @ values, abs=0.003)


def test_oversized_subsample_is_padded_with_zero_weights(rng):
    weights = np.array([0.5, 0, 0.2, 0.3])
    (indices,), (importance,) = sample_stratified(weights, np.zeros(4, int), 10, rng)
    assert np.count_nonzero(importance) == 3
    np.testing.assert_allclose(np.bincount(indices, importance), weights)


def test_categorical_sampling_inverts_the_cdf_of_each_row():
    weights = torch.tensor([[1.0, 0, 3, 0], [0, 2, 0, 2]])
    indices = sample_categorical(weights, (torch.arange(4) / 4).expand(2, -1))
    assert indices.tolist() == [[0, 2, 2, 2], [1, 1, 3, 3]]
