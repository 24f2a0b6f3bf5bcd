import numpy as np
import pandas as pd
import pytest

from mioflow_sc import datasets
from tests.datasets import archives

GENES = "scRNAseq/T2_3B/genes.tsv"


def load_members(directory, members):
    return datasets.embryoid_body(path=archives.write_archive(directory / "eb.zip", members))


def test_preprocessing_matches_published_steps(tmp_path):
    members, samples = archives.make_embryoid_body_members()
    kept = []
    for counts in samples.values():
        counts = counts[counts.sum(axis=1) > counts.sum(axis=1).quantile(0.2)]
        kept.append(counts[counts.sum(axis=1) < counts.sum(axis=1).quantile(0.75)])
    counts = pd.concat(kept)
    counts = counts.loc[:, (counts > 0).sum() >= 10]
    scaled = 10_000 * counts.div(counts.sum(axis=1), axis=0)
    mitochondrial = scaled["MT-CO1"] + scaled["MT-ND1"]
    keep = mitochondrial < mitochondrial.quantile(0.9)

    adata = load_members(tmp_path, members)
    assert list(adata.obs_names) == list(counts.index[keep])
    assert list(adata.var_names[:5]) == ["NANOG", "NA", "TWICE", "TWICE-1", "MT-CO1"]
    np.testing.assert_allclose(adata.X.toarray(), np.sqrt(scaled[keep]), rtol=1e-6)
    np.testing.assert_array_equal(adata.layers["counts"].toarray(), counts[keep])
    assert all(name.endswith(sample) for name, sample in adata.obs["sample"].items())
    times = adata.obs.drop_duplicates()
    assert list(times["sample"]) == archives.EB_SAMPLES
    assert list(times["time"]) == [1.5, 7.5, 13.5, 19.5, 25.5]
    assert times["sample_label"].iloc[1] == "Day 06-09"


def test_crlf_and_byte_order_mark_give_same_result(tmp_path):
    members, _ = archives.make_embryoid_body_members()
    expected = load_members(tmp_path, members).to_df()
    for name in members:
        byte_order_mark = b"\xef\xbb\xbf" if name.endswith(".tsv") else b""
        members[name] = byte_order_mark + members[name].replace(b"\n", b"\r\n")
    pd.testing.assert_frame_equal(load_members(tmp_path, members).to_df(), expected)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (GENES, lambda text: b"id\tsymbol\n" + text, "genes.tsv has 28"),
        (GENES, lambda text: b"".join(reversed(text.splitlines(True))), "same genes"),
        (GENES, lambda text: text.decode().encode("utf-16"), "genes.tsv is not tab-separated"),
        ("scRNAseq/T2_3B/matrix.mtx", lambda text: text[:500], "T2_3B/matrix.mtx is not"),
        ("scRNAseq/T2_3B/barcodes.tsv", lambda text: text * 2, "barcodes.tsv repeats"),
    ],
)
def test_error_names_corrupt_member(tmp_path, name, change, message):
    members, _ = archives.make_embryoid_body_members()
    with pytest.raises(ValueError, match=message):
        load_members(tmp_path, members | {name: change(members[name])})


def test_genes_without_symbols_raise(tmp_path):
    members, _ = archives.make_embryoid_body_members()
    with pytest.raises(ValueError, match="gene symbols in the second"):
        load_members(tmp_path, {name: text.replace(b"\t", b",") for name, text in members.items()})


def test_duplicate_sample_raises(tmp_path):
    members, _ = archives.make_embryoid_body_members()
    with pytest.raises(ValueError, match="expected one file"):
        load_members(tmp_path, members | {f"old/{GENES}": members[GENES]})


def test_components_match_npz_arrays(tmp_path):
    arrays = archives.make_embryoid_body_arrays()
    np.savez(tmp_path / "eb.npz", **arrays)
    adata = datasets.embryoid_body_pcs(path=tmp_path / "eb.npz")
    np.testing.assert_array_equal(adata.obs["time"], 1.5 + 6 * arrays["sample_labels"])
    np.testing.assert_allclose(adata.obsm["X_pca"], arrays["pcs"], rtol=1e-6)
    np.testing.assert_allclose(adata.obsm["X_phate"], arrays["phate"], rtol=1e-6)
    leading = arrays["pcs"][:, :5]
    restored = adata.obsm["X_pca_whitened"] * leading.std(axis=0) + leading.mean(axis=0)
    np.testing.assert_allclose(restored, leading, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_labels": np.arange(100) % 4}, "5 distinct sample_labels, found 4"),
        ({"phate": np.zeros((3, 2))}, "one row for each cell"),
        ({"pcs": np.array([None])}, "allow_pickle"),
    ],
)
def test_malformed_components_raise(tmp_path, change, message):
    np.savez(tmp_path / "eb.npz", **archives.make_embryoid_body_arrays() | change)
    with pytest.raises(ValueError, match=message):
        datasets.embryoid_body_pcs(path=tmp_path / "eb.npz")
