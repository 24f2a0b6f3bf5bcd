"""Download, cache and local-path behavior common to all three loaders."""

import io
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from mioflow_sc import datasets
from mioflow_sc.datasets._download import read_manifest
from tests.datasets import archives

NAMES = ["embryoid_body", "embryoid_body_pcs", "aml_chemotherapy"]


@pytest.fixture(scope="module")
def archive_bytes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("archives")
    arrays = io.BytesIO()
    np.savez(arrays, **archives.make_embryoid_body_arrays())
    eb = archives.write_archive(directory / "eb.zip", archives.make_embryoid_body_members()[0])
    aml = archives.write_archive(directory / "aml.tar", archives.make_aml_members(20)[0])
    return dict(zip(NAMES, [eb.read_bytes(), arrays.getvalue(), aml.read_bytes()], strict=True))


def assert_loader_raises(server, name, error_type, message):
    with pytest.raises(error_type, match=message) as error_info:
        getattr(datasets, name)(progress=False)
    assert f"{server.url}/{name}" in str(error_info.value)
    assert str(server.cache / read_manifest(name)["file"]["name"]) in str(error_info.value)
    assert not list(server.cache.iterdir())


def test_every_manifest_has_loader_and_citation():
    manifests = (Path(__file__).parents[2] / "data_manifests").glob("*.toml")
    assert {path.stem for path in manifests} == set(NAMES)
    for name in NAMES:
        assert {"citation", "licence", "time_labels", "preparation"} <= read_manifest(name).keys()


@pytest.mark.parametrize("name", NAMES)
def test_downloads_once_and_can_be_saved(server, archive_bytes, name, tmp_path, capsys):
    server.publish(name, archive_bytes[name])
    first = getattr(datasets, name)()
    assert "100%" in capsys.readouterr().err
    second = getattr(datasets, name)()
    assert [request["User-Agent"].split("/")[0] for request in server.requests] == ["mioflow_sc"]
    assert [path.read_bytes() for path in server.cache.iterdir()] == [archive_bytes[name]]
    second.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert list(saved.obs_names) == list(first.obs_names)
    assert saved.obs.to_dict("list") == first.obs.to_dict("list")
    assert "et al." in saved.uns["source"]


def test_cache_dir_is_created_and_progress_can_be_disabled(server, archive_bytes, tmp_path, capsys):
    server.publish("embryoid_body_pcs", archive_bytes["embryoid_body_pcs"])
    datasets.embryoid_body_pcs(cache_dir=str(tmp_path / "a" / "b"), progress=False)
    assert (tmp_path / "a" / "b" / "eb_velocity_v5.npz").is_file()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", NAMES)
def test_http_404_raises(server, name):
    assert_loader_raises(server, name, OSError, "404")


@pytest.mark.parametrize("name", NAMES)
def test_truncated_response_raises(server, archive_bytes, name):
    server.publish(name, archive_bytes[name])
    server.truncates_response = True
    assert_loader_raises(server, name, OSError, "download failed")


@pytest.mark.parametrize("name", NAMES[:2])
def test_checksum_mismatch_raises(server, archive_bytes, name):
    server.files[name] = archive_bytes[name]
    assert_loader_raises(server, name, ValueError, "checksum")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", ["web page", "half", "another data set"])
def test_unexpected_content_raises(server, archive_bytes, name, fault):
    responses = {
        "web page": b"<html>Please sign in</html>",
        "half": archive_bytes[name][: len(archive_bytes[name]) // 2],
        "another data set": archive_bytes[NAMES[NAMES.index(name) - 1]],
    }
    server.publish(name, responses[fault])
    assert_loader_raises(server, name, ValueError, "Cannot read")


def test_corrupt_cache_file_raises_and_is_unchanged(server):
    (server.cache / "scRNAseq.zip").write_bytes(b"mine")
    with pytest.raises(ValueError, match="checksum"):
        datasets.embryoid_body()
    assert (server.cache / "scRNAseq.zip").read_bytes() == b"mine"


def test_local_copies_need_no_network(server, tmp_path, caplog):
    members, _ = archives.make_embryoid_body_members()
    from_archive = datasets.embryoid_body(path=archives.write_archive(tmp_path / "my.zip", members))
    assert "not the published file" in caplog.text
    for name, content in members.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    from_directory = datasets.embryoid_body(path=str(tmp_path / "scRNAseq"))
    pd.testing.assert_frame_equal(from_archive.to_df(), from_directory.to_df())
    with pytest.raises(FileNotFoundError, match="Fetch scRNAseq"):
        datasets.embryoid_body(path=tmp_path / "absent.zip")
    assert not server.requests
    assert not list(server.cache.iterdir())


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_archive_members_are_not_extracted(server, tmp_path, suffix, monkeypatch):
    working_directory = tmp_path / "a" / "b"
    working_directory.mkdir(parents=True)
    monkeypatch.chdir(working_directory)
    members = archives.make_embryoid_body_members()[0] | {"../x": b"x", str(tmp_path / "y"): b"y"}
    archive = archives.write_archive(tmp_path / f"eb{suffix}", members)
    server.publish("embryoid_body", archive.read_bytes())
    datasets.embryoid_body(cache_dir=working_directory, progress=False)
    assert {p for p in tmp_path.rglob("*") if p.is_file()} == {
        archive,
        working_directory / "scRNAseq.zip",
    }
