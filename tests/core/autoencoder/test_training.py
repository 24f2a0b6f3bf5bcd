import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mioflow_sc.core.autoencoder.settings import AutoencoderSettings
from mioflow_sc.core.autoencoder.training import fit_autoencoders
from mioflow_sc.core.runtime.context import TrainingContext

ANGLES = np.random.default_rng(0).permutation(np.linspace(0, 1.5 * np.pi, 200))
ARC = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
PLANE = 100 * np.random.default_rng(1).random((200, 2))


@pytest.fixture(scope="module")
def models():
    context = TrainingContext(np.random.default_rng(0))
    fits = fit_autoencoders([ARC, PLANE], context, settings=AutoencoderSettings(n_steps=250))
    return [fit.model for fit in fits]


@pytest.mark.parametrize(
    ("member", "points", "coordinates"), [(0, ARC, ANGLES[:, None]), (1, PLANE, PLANE)]
)
def test_each_member_learns_its_own_manifold(models, member, points, coordinates):
    latent = models[member].encode(points)
    assert np.corrcoef(pdist(latent), pdist(coordinates))[0, 1] > 0.98
    squared_error = np.square(models[member].decode(latent) - points).mean()
    assert squared_error < 0.01 * points.var(axis=0).mean()


def test_decoding_with_the_residual_leaves_an_unmoved_cell_unchanged(models):
    points = 1.2 * ARC
    np.testing.assert_array_equal(
        models[0].decode_with_residual(points, models[0].encode(points)), points
    )


def test_too_few_cells_raise(context):
    with pytest.raises(ValueError, match="at least 10 cells, found 9"):
        fit_autoencoders([PLANE[:9]], context)
