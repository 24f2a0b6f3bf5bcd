"""Complete runs on simulated data, and their reports."""

import base64
import io
from html.parser import HTMLParser

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc

import mioflow_sc as mf

MARKUP = '<marquee id="x">é & $y_$'


class Page(HTMLParser):
    """The start tags of an HTML file, as (name, attributes), and its text nodes."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())


def preprocess_counts(adata):
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=8)
    return adata


@pytest.fixture(scope="module")
def completed_run(run_cli, tmp_path_factory):
    """The output and the report for an input with markup in its gene, group and column names."""
    directory = tmp_path_factory.mktemp("run")
    adata = preprocess_counts(mf.datasets.simulate_differentiation(n_cells=600, n_genes=40))
    adata = adata[adata.obs["day"].isin([0, 4, 9])].copy()
    adata.var_names = [f"{name}{MARKUP}" for name in adata.var_names]
    adata.obs[f"type{MARKUP}"] = adata.obs["cell_type"].cat.rename_categories({"neuron": MARKUP})
    adata.write_h5ad(directory / "in.h5ad")
    result = run_cli(
        *[directory / "in.h5ad", "--time-key", "day", "--groupby", f"type{MARKUP}"],
        *["--output", directory / "out.h5ad", "--report", directory / "out.html"],
    )
    assert result.exit_code == 0, result.stderr
    return ad.read_h5ad(directory / "out.h5ad"), Page(directory / "out.html")


def test_output_recovers_simulated_trend(completed_run):
    adata, _ = completed_run
    changes = mf.get.ranked_genes(adata, group="all").set_index("gene")["effect"]
    assert changes[f"Stem1{MARKUP}"] < -0.5
    np.testing.assert_allclose(adata.obsm["mioflow_fates"].sum(axis=1), 1, rtol=1e-4)


def test_report_matches_output(completed_run):
    adata, page = completed_run
    top_genes = mf.get.ranked_genes(adata, group="all", n_genes=10)["gene"]
    scores = [f"{score:.3g}" for score in adata.uns["mioflow"]["report"]["model"]]
    assert {*top_genes, *scores, mf.__version__, "--seed"} <= set(page.texts)
    assert any("Simulated" in text for text in page.texts)


def test_user_names_are_escaped(completed_run):
    _, page = completed_run
    assert {MARKUP, f"type{MARKUP}"} <= set(page.texts)
    assert "marquee" not in {name for name, _ in page.tags}


def test_report_is_self_contained(completed_run):
    _, page = completed_run
    assert not {"script", "link", "iframe"} & {name for name, _ in page.tags}
    assert all(attributes.get("href", "#").startswith("#") for _, attributes in page.tags)
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(set(sources)) == 5
    for source in sources:
        content = base64.b64decode(source.removeprefix("data:image/png;base64,"), validate=True)
        assert plt.imread(io.BytesIO(content)).std() > 0


@pytest.mark.slow
def test_run_with_conditions_equals_api_calls(run_cli, tmp_path):
    simulated = preprocess_counts(mf.datasets.simulate_treatment(n_cells=420, n_genes=40))
    adata = ad.AnnData(obs=simulated.obs, obsm={"X_pca": simulated.obsm["X_pca"]})
    adata.write_h5ad(tmp_path / "in.h5ad")
    result = run_cli(
        *[tmp_path / "in.h5ad", "--time-key", "day", "--seed", 3, "--no-growth"],
        *["--condition-key", "condition", "--baseline", "baseline"],
        *["--output", tmp_path / "out.zarr", "--report", tmp_path / "out.html"],
    )
    assert result.exit_code == 0, result.stderr
    assert {"control", "drug", "The input has no genes."} <= set(Page(tmp_path / "out.html").texts)
    mf.pp.gae_embed(adata, rng=3)
    mf.tl.mioflow(adata, "day", growth=False, condition_key="condition", baseline="baseline", rng=3)
    actual = ad.read_zarr(tmp_path / "out.zarr").uns["mioflow"]["trajectories"]
    np.testing.assert_array_equal(actual, adata.uns["mioflow"]["trajectories"])
