import gzip

import pytest

from mioflow_sc import datasets
from tests.datasets import archives


@pytest.fixture(scope="module")
def simulated_archive(tmp_path_factory):
    members, truth = archives.make_aml_members(80)
    path = archives.write_archive(tmp_path_factory.mktemp("aml") / "aml.tar", members)
    return path, truth, members


def get_sample_days(adata):
    return dict(adata.obs[["sample", "day"]].drop_duplicates().to_numpy())


def test_keeps_only_filtered_singlets_of_undisputed_mice(simulated_archive):
    path, truth, _ = simulated_archive
    adata = datasets.aml_chemotherapy(path=path)
    disputed = (truth["library"] == "KF16_POOL_2") & truth["hashtag"].isin(["A0302", "A0303"])
    expected = truth[(truth["defect"] == "") & (truth["day"] > 0) & ~disputed]
    assert list(adata.obs_names) == list(expected.index)
    for column in ("day", "hashtag", "library"):
        assert list(adata.obs[column]) == list(expected[column])

    defect_counts = truth.loc[truth["library"] == "KF16_POOL_2", "defect"].value_counts()
    calls = adata.uns["hashtag_calls"]["KF16_POOL_2"]
    assert calls["doublet"] == defect_counts["doublet"]
    assert calls["negative"] == defect_counts["unstained"] + defect_counts["no_hashtag_barcode"]


def test_simulated_archive_has_signature_genes_and_effects(simulated_archive):
    adata = datasets.aml_chemotherapy(path=simulated_archive[0])
    signature = adata.uns["stem_cell_signature"]
    assert (len(signature["up"]), len(signature["down"])) == (18, 14)
    means = adata.to_df().groupby(adata.obs["day"]).mean()
    fold = means.loc[7] / means.loc[2]
    assert fold["Slpi"] < 0.8
    assert min(fold["B2m"], fold["Myb"], fold[signature["up"]].mean()) > 1.25


def test_hashtag_map_adds_and_drops_mice(simulated_archive):
    hashtag_map = {
        "KF16_POOL_2": {"A0302": 7, "A0303": 5},
        "KF16_POOL_1": {"A0303": None, "A0301": 0},
    }
    adata = datasets.aml_chemotherapy(path=simulated_archive[0], hashtag_map=hashtag_map)
    assert get_sample_days(adata) == {
        "KF16_POOL_1_A0301": 0,
        "KF16_POOL_1_A0305": 2,
        "KF16_POOL_2_A0301": 5,
        "KF16_POOL_2_A0302": 7,
        "KF16_POOL_2_A0303": 5,
        "KF16_POOL_2_A0305": 7,
    }
    assert set(adata.obs.loc[adata.obs["day"] == 0, "condition"]) == {"vehicle"}


def test_untreated_cells_get_no_day(simulated_archive):
    path, truth, _ = simulated_archive
    obs = datasets.aml_chemotherapy(path=path, untreated=True).obs
    untreated = obs[obs["condition"] != "chemotherapy"]
    assert set(untreated.index) == set(truth.index[(truth["day"] == 0) & (truth["defect"] == "")])
    assert set(untreated["condition"]) == {"baseline", "vehicle"}
    assert untreated["day"].isna().all()


@pytest.mark.parametrize(
    ("hashtag_map", "error_type"),
    [
        ({"A0302": 5}, TypeError),
        ({"pool 2": {"A0302": 5}}, KeyError),
        ({"KF16_POOL_2": {"A0304": 5}}, KeyError),
        ({"KF16_POOL_2": {"A0302": "day 5"}}, TypeError),
        ({"KF16_POOL_2": {"A0302": float("nan")}}, ValueError),
    ],
)
def test_invalid_hashtag_map_raises_before_download(server, hashtag_map, error_type):
    with pytest.raises(error_type, match="Expected"):
        datasets.aml_chemotherapy(hashtag_map=hashtag_map)
    assert not server.requests


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("POOL_1_HTO_features.tsv.gz", b"A0302", b"Tag", "hashtags named like"),
        ("POOL_1_HTO_barcodes.tsv.gz", b"A", b"N", "no hashtag barcode"),
    ],
)
def test_malformed_hashtag_files_raise(simulated_archive, tmp_path, suffix, old, new, message):
    members = dict(simulated_archive[2])
    (name,) = (name for name in members if name.endswith(suffix))
    members[name] = gzip.compress(gzip.decompress(members[name]).replace(old, new))
    with pytest.raises(ValueError, match=message):
        datasets.aml_chemotherapy(path=archives.write_archive(tmp_path / "aml.tar", members))
