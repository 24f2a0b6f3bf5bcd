import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData
from scipy import sparse

import mioflow_sc as mf


def apply_to_copy(function, adata, **options):
    adata = adata.copy()
    function(adata, **options)
    return adata


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    times = np.repeat([0, 1, 2], 60)
    values = rng.poisson(np.exp(rng.normal(size=12) * (times[:, None] - 1)))
    obs = pd.DataFrame({"time": times}, index=[f"c{i}" for i in range(len(times))])
    return AnnData(values.astype(np.float32), obs, pd.DataFrame(index=list("ABCDEFGHIJKL")))


@pytest.fixture(scope="module")
def normalized(counts):
    return apply_to_copy(sc.pp.log1p, counts)


@pytest.fixture(scope="module")
def reference(normalized, run_mioflow):
    return run_mioflow(apply_to_copy(sc.pp.pca, normalized, n_comps=4))


def make_query(adata):
    """Return the first time point, whose mean is far from the reference's, as new cells."""
    query = adata[:60, ::-1].copy()
    query.obs_names = "new_" + query.obs_names
    return query


@pytest.mark.parametrize("pipeline", ["plain", "sparse", "masked", "scaled", "clipped", "layer"])
def test_projection_reproduces_reference_coordinates(pipeline, normalized):
    reference = normalized.copy()
    query = make_query(normalized)
    if pipeline == "sparse":
        reference.X = sparse.csr_matrix(reference.X)
        query.X = sparse.csc_matrix(query.X)
    elif pipeline == "masked":
        reference.var["highly_variable"] = np.arange(12) < 8
        query = query[:, 4:].copy()
    elif pipeline in ("scaled", "clipped"):
        sc.pp.scale(reference, max_value=1.5 if pipeline == "clipped" else None)
    sc.pp.pca(reference, n_comps=4)
    if pipeline == "layer":
        reference.layers["normalized"] = reference.X.copy()
        reference.X = np.expm1(reference.X)
    mf.pp.project(query, reference)
    np.testing.assert_allclose(query.obsm["X_pca"], reference.obsm["X_pca"][:60], atol=1e-4)


def test_projected_query_is_predicted_like_the_reference(reference, normalized, caplog):
    query = mf.pp.project(make_query(normalized), reference, copy=True)
    actual = mf.tl.predict(reference, 2, query=query).obsm["X_pca"]
    expected = mf.tl.predict(reference, 2).obsm["X_pca"]
    np.testing.assert_allclose(actual.mean(axis=0), expected.mean(axis=0), atol=0.1)
    assert "Cannot verify" not in caplog.text


def test_query_in_another_space_is_rejected(reference, normalized, assert_raises_without_mutation):
    query = mf.pp.project(make_query(normalized), reference, copy=True)
    query.obsm["X_pca"] -= query.obsm["X_pca"].mean(axis=0)  # as `sc.tl.ingest` before 1.12.3
    own_pca = apply_to_copy(sc.pp.pca, query, n_comps=4)
    without_genes = AnnData(obs=own_pca.obs, obsm=own_pca.obsm)
    for candidate in (query, own_pca, without_genes, make_query(normalized)):
        with assert_raises_without_mutation(
            reference, ValueError, r"mf\.pp\.project\(query, adata\)"
        ):
            mf.tl.predict(reference, 2, query=candidate)


def test_unverifiable_query_logs_a_warning(fitted_two_lineages, make_two_lineages, caplog):
    query = make_two_lineages(seed=1)
    query.X = None
    mf.tl.predict(fitted_two_lineages, 2, query=query)
    assert "Cannot verify that query.obsm['X_pca']" in caplog.text


def test_incompatible_query_is_rejected(
    reference, counts, normalized, assert_raises_without_mutation
):
    for query, message in [
        (make_query(counts), "integer counts"),
        (make_query(normalized)[:, 2:].copy(), "lacks 2 of the 12 genes.*'K', 'L'"),
        (apply_to_copy(sc.pp.scale, make_query(normalized)), "its own gene means"),
    ]:
        with assert_raises_without_mutation(query, ValueError, message):
            mf.pp.project(query, reference)


def test_corrected_reference_is_rejected(normalized, assert_raises_without_mutation):
    reference = apply_to_copy(sc.pp.pca, normalized, n_comps=4)
    reference.obsm["X_pca"][::2] += 1
    with assert_raises_without_mutation(query := make_query(normalized), ValueError, "No loadings"):
        mf.pp.project(query, reference)


def test_genes_are_matched_by_name_for_a_flow_on_x(normalized, run_mioflow):
    reference = run_mioflow(normalized.copy(), use_rep="X")
    query = mf.pp.project(make_query(normalized), reference, copy=True)
    unmoved = mf.tl.predict(reference, 0, query=query)
    np.testing.assert_allclose(unmoved.obsm["X_input"], normalized.X[:60], atol=1e-6)
