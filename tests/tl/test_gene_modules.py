import numpy as np
import pytest
from anndata import AnnData

import mioflow_sc as mf

# The mean at times 0, 1, 2 and 4, in order of peak time; the last shape is constant.
SHAPES = np.array([[3, 2, 1, 0], [0, 3, 0, 0], [0, 0, 3, 0], [0, 1, 2, 3], [1, 1, 1, 1]])


@pytest.fixture
def planted(fitted_two_lineages):
    """Ten genes of each shape, with different amplitudes."""
    cells = fitted_two_lineages
    means = np.repeat(SHAPES.T, 60, axis=0)[:, np.arange(50) // 10] * np.tile(np.arange(1, 11), 5)
    values = np.random.default_rng(0).normal(means, 0.5)
    adata = AnnData(values, cells.obs, obsm=dict(cells.obsm), uns=dict(cells.uns))
    return mf.tl.decode_genes(adata, copy=True)


def test_planted_modules_are_recovered_and_flat_genes_are_unassigned(planted):
    mf.tl.gene_modules(planted)
    table = mf.get.gene_modules(planted)
    shapes = table["gene"].astype(int) // 10
    assert (shapes == 4).sum() <= 1
    assert table["module"][shapes < 4].tolist() == np.repeat(np.arange(4), 10).tolist()
    assert (table["module"] == shapes)[shapes < 4].all()
    assert table["correlation"][shapes < 4].min() > 0.9


def test_plot_shows_the_shape_of_each_module(planted):
    mf.tl.gene_modules(planted, "lane", n_modules=4)
    for ax, shape in zip(mf.pl.gene_modules(planted, show=False), SHAPES[:4], strict=True):
        assert len(ax.lines) == 2
        curve = np.interp([0, 1, 2, 4], *ax.lines[0].get_data())
        assert np.corrcoef(curve, shape)[0, 1] > 0.99


def test_more_modules_than_changing_genes_raise(
    fitted_two_lineages, assert_raises_without_mutation
):
    with assert_raises_without_mutation(fitted_two_lineages, ValueError, "found 2.*`n_modules`"):
        mf.tl.gene_modules(fitted_two_lineages, n_modules=3)
