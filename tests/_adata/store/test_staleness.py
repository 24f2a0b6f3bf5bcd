"""Every reader of a result rejects a change to each of its inputs, and accepts harmless changes."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import mioflow_sc as mf
from mioflow_sc._adata.inputs.design import read_design
from mioflow_sc._adata.store.fingerprint import fingerprint_columns, fingerprint_training_data
from mioflow_sc._adata.store.staleness import find_mismatch

GENES = ["Rise", "Upper"]
FIT_INPUTS = {"coordinates", "time", "arm", "replicate", "growth_prior", "autoencoder"}
GENE_INPUTS = FIT_INPUTS | {"expression"}
FATE_INPUTS = FIT_INPUTS | {"label", "stored_fates"}
RANKING_INPUTS = GENE_INPUTS | {"label", "gene_regression"}

# Each reader of a stored result: its arguments, and the inputs that the result depends on.
READERS = {
    "tl.predict": ({"to": 1, "genes": GENES}, GENE_INPUTS),
    "get.condition_contrasts": ({}, GENE_INPUTS),
    "get.couplings": ({"arm": "a"}, FIT_INPUTS),
    "get.fate_entropy": ({}, FATE_INPUTS),
    "get.fates": ({}, FATE_INPUTS),
    "get.gene_trends": ({"genes": GENES}, GENE_INPUTS),
    "get.growth_rates": ({}, FATE_INPUTS),
    "get.jacobian": ({}, GENE_INPUTS),
    "get.observed_means": ({"genes": GENES}, GENE_INPUTS),
    "get.perturbation": ({}, GENE_INPUTS | {"label"}),
    "get.ranked_genes": ({}, RANKING_INPUTS),
    "get.lineage_contrasts": ({}, RANKING_INPUTS),
    "get.gene_modules": ({}, RANKING_INPUTS),
    "get.trajectories": ({"genes": GENES}, GENE_INPUTS),
    "get.transitions": ({}, FATE_INPUTS),
    "pl.animation": ({}, FIT_INPUTS),
    "pl.condensation": ({}, {"coordinates"}),
    "pl.condition_contrasts": ({}, GENE_INPUTS),
    "pl.fate_entropy": ({}, FATE_INPUTS),
    "pl.fates": ({}, FATE_INPUTS),
    "pl.gene_heatmap": ({"genes": GENES}, GENE_INPUTS),
    "pl.gene_trends": ({"genes": GENES}, GENE_INPUTS),
    "pl.growth": ({}, FIT_INPUTS),
    "pl.growth_rates": ({}, FATE_INPUTS),
    "pl.holdout": ({}, {"coordinates", "time", "arm", "growth_prior"}),
    "pl.jacobian": ({}, GENE_INPUTS),
    "pl.losses": ({}, FIT_INPUTS),
    "pl.perturbation": ({}, GENE_INPUTS | {"label"}),
    "pl.ranked_genes": ({}, RANKING_INPUTS),
    "pl.lineage_contrasts": ({}, RANKING_INPUTS),
    "pl.gene_modules": ({}, RANKING_INPUTS),
    "pl.trajectories": ({}, FIT_INPUTS),
    "pl.transitions": ({}, FATE_INPUTS),
    "pl.velocity": ({}, FIT_INPUTS | {"embedding"}),
}
TABLE_READERS = [name for name in READERS if name.startswith("get.") and name != "get.couplings"]


def call_reader(name, adata):
    return reduce(getattr, name.split("."), mf)(adata, **READERS[name][0])


def swap_labels(adata, key, first, second):
    adata.obs[key] = (
        adata.obs[key].astype(object).map(lambda x: {first: second, second: first}.get(x, x))
    )


def change_input(adata, name, embed):
    """Change one input in place. Label swaps preserve every group size."""
    match name:
        case "coordinates":
            adata.obsm["X_pca"][adata.obs["time"] == 1] += 1
        case "time":
            swap_labels(adata, "time", 0, 1)
        case "arm":
            swap_labels(adata, "arm", "a", "b")
        case "replicate":
            swap_labels(adata, "mouse", 0, 1)
        case "label":
            swap_labels(adata, "lane", "upper", "lower")
        case "growth_prior":
            adata.obs["prior"] *= -1
        case "expression":
            adata.X = np.log1p(adata.X)
        case "embedding":
            adata.obsm["X_umap"] = -adata.obsm["X_umap"]
        case "stored_fates":
            adata.obsm["mioflow_fates"] = 1 - adata.obsm["mioflow_fates"]
        case "autoencoder":
            embed(adata, rng=1)
        case "gene_regression":
            mf.tl.decode_genes(adata, layer="doubled")


@pytest.fixture(scope="module")
def analyzed(make_two_lineages, run_gae_embed, run_mioflow):
    adata = make_two_lineages(times=(0, 1, 3), n_cells=48)
    index = np.arange(adata.n_obs)
    adata.obs["arm"] = np.where(index % 4 < 2, "a", "b")
    adata.obs["mouse"] = index % 3
    adata.obs["prior"] = 0.1 * adata.obsm["X_pca"][:, 2]
    adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2].copy()
    adata.layers["doubled"] = 2 * adata.X
    run_gae_embed(adata)
    options = {"condition_key": "arm", "sample_key": "mouse", "growth_prior": "prior"}
    run_mioflow(adata, use_rep="X_gae", growth=True, **options)
    mf.tl.decode_genes(adata)
    mf.tl.holdout(adata, "time", use_rep="X_pca")
    mf.tl.fates(adata, "lane")
    mf.tl.rank_genes(adata, "lane")
    mf.tl.compare_conditions(adata, "a")
    mf.tl.compare_lineages(adata, "lane", group="upper")
    mf.tl.gene_modules(adata, "lane")
    mf.tl.perturb(adata, {"Upper": 1.0}, groupby="lane")
    mf.tl.jacobian(adata, GENES)
    mf.tl.velocity(adata, basis="umap")
    mf.tl.condensation(adata)
    return adata


def test_table_lists_every_reader():
    public = {
        f"{module}.{name}" for module in ("get", "pl") for name in getattr(mf, module).__all__
    }
    assert public <= READERS.keys()


@pytest.mark.parametrize("name", sorted(set.union(*(inputs for _, inputs in READERS.values()))))
def test_changed_input_is_rejected_by_its_readers_only(name, analyzed, run_gae_embed, assert_same):
    adata = analyzed.copy()
    change_input(adata, name, run_gae_embed)
    for data in (adata, adata[::-1], adata[5:]):
        for reader, (_, inputs) in READERS.items():
            if name in inputs:
                with pytest.raises(ValueError, match=r"is stale.*Run `mf\."):
                    call_reader(reader, data)
    for reader in TABLE_READERS:
        if name not in READERS[reader][1] and name != "gene_regression":
            assert_same(call_reader(reader, adata), call_reader(reader, analyzed))


@pytest.mark.parametrize("change", ["reorder", "rename", "cast", "drop_inputs"])
def test_harmless_change_gives_the_same_tables(change, analyzed, assert_same):
    adata = analyzed.copy()
    if change == "reorder":
        adata = adata[np.random.default_rng(0).permutation(adata.n_obs), ::-1].copy()
    elif change == "rename":
        adata.obs_names = "sample_" + adata.obs_names
    elif change == "cast":
        adata.obs = adata.obs.astype(
            {"time": float, "mouse": str, "arm": "category", "prior": "f4"}
        )
        adata.obs["lane"] = adata.obs["lane"].cat.add_categories("unused")
        adata.X = adata.X.astype(float)
    else:
        adata = adata[:, ["Noise"]].copy()
        del adata.obs["prior"], adata.obsm["X_umap"]
    for reader in TABLE_READERS:
        assert_same(call_reader(reader, adata), call_reader(reader, analyzed), atol=1e-6)


def test_labels_assigned_by_index_after_reordering_are_rejected(analyzed):
    adata = analyzed[::-1].copy()
    adata.obs["lane"] = analyzed.obs["lane"].to_numpy()
    for reader in ("get.fates", "get.ranked_genes", "get.perturbation"):
        with pytest.raises(ValueError, match="is stale"):
            call_reader(reader, adata)


def test_every_time_point_is_probed(time_course):
    times = np.repeat(np.arange(40), [3 if time == 17 else 300 for time in range(40)])
    adata = time_course(np.random.default_rng(0).normal(size=(len(times), 3)), times)
    design = read_design(adata, "time", None, None)
    fingerprints = fingerprint_training_data(adata, design, "X_pca", None)
    assert find_mismatch(adata, fingerprints) is None
    for time in range(40):
        changed = time_course(adata.obsm["X_pca"] + (times == time)[:, None], times)
        assert "X_pca" in find_mismatch(changed, fingerprints)


def test_one_relabeled_cell_is_detected():
    labels = np.arange(20_000) % 2
    adata = AnnData(obs=pd.DataFrame({"label": labels}, index=np.arange(20_000).astype(str)))
    fingerprints = fingerprint_columns(adata, ["label"])
    unprobed = np.setdiff1d(np.arange(adata.n_obs), fingerprints[0].cell_indices)[0]
    adata.obs.iloc[unprobed, 0] = 1 - labels[unprobed]
    assert "obs['label']" in find_mismatch(adata, fingerprints)
    assert "obs['label']" in find_mismatch(adata[::-1], fingerprints)
