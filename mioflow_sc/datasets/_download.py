"""Load a data set from a local path, the cache, or its URL."""

from __future__ import annotations

import tomllib
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tarfile import TarError
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import pooch
from anndata import AnnData

from mioflow_sc import __version__
from mioflow_sc._logging import logger

Manifest = dict[str, Any]

# A wheel has the manifests beside this file; a checkout has them in the repository root.
_PACKAGED_MANIFESTS = Path(__file__).with_name("manifests")
MANIFESTS = (
    _PACKAGED_MANIFESTS
    if _PACKAGED_MANIFESTS.is_dir()
    else Path(__file__).parents[2] / "data_manifests"
)
_READ_ERRORS = (ValueError, OSError, EOFError, BadZipFile, TarError, zlib.error)


def read_manifest(name: str) -> Manifest:
    """Return the URL, checksum, citation and preprocessing parameters of a data set."""
    return tomllib.loads((MANIFESTS / f"{name}.toml").read_text(encoding="utf-8"))


def load_dataset(
    manifest: Manifest,
    read: Callable[[Path], AnnData],
    *,
    path: str | Path | None,
    cache_dir: str | Path | None,
    progress: bool,
) -> AnnData:
    """Read a data set with `read`. A download is cached only if `read` succeeds."""
    file = manifest["file"]
    cached = Path(cache_dir or pooch.os_cache("mioflow_sc")).expanduser() / file["name"]
    hint = (
        f"Fetch {file['name']} from {file['url']} and save it as {cached}, "
        "or pass your copy as `path=`."
    )

    def read_source(source: Path, origin: str) -> AnnData:
        try:
            adata = read(source)
        except _READ_ERRORS as error:
            reason = str(error).rstrip(".")
            raise ValueError(f"Cannot read {origin} as {file['name']}: {reason}. {hint}") from error
        adata.uns["source"] = f"{manifest['citation']}. Read from {origin}."
        return adata

    if path is not None:
        path = Path(path).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"path={str(path)!r} does not exist. {hint}")
        # Only a warning: the user may have recreated the archive.
        if path.is_file() and (mismatch := _describe_checksum_mismatch(path, file)):
            logger.warning("%s is not the published file: %s.", path, mismatch)
        return read_source(path, f"the local copy {path.name}")

    if cached.exists():
        if mismatch := _describe_checksum_mismatch(cached, file):
            raise ValueError(f"{cached} is not the published file: {mismatch}. {hint}")
        return read_source(cached, file["url"])

    cached.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cached.parent) as staging:
        download = Path(staging) / file["name"]
        try:
            _download_file(file["url"], download, progress=progress)
        except OSError as error:
            raise OSError(f"The download failed: {error}. {hint}") from error
        if mismatch := _describe_checksum_mismatch(download, file):
            raise ValueError(f"The download is not the published file: {mismatch}. {hint}")
        adata = read_source(download, file["url"])
        download.replace(cached)
    return adata


def _download_file(url: str, destination: Path, *, progress: bool) -> None:
    with ExitStack() as responses:
        downloader = pooch.HTTPDownloader(
            progressbar=progress,
            # Mendeley rejects some libraries' default user agent.
            headers={"User-Agent": f"mioflow_sc/{__version__}"},
            # pooch leaves the connection open after an HTTP error.
            hooks={"response": lambda response, **_: responses.enter_context(response)},
        )
        downloader(url, destination, None)


def _describe_checksum_mismatch(path: Path, file: Manifest) -> str:
    """Describe the mismatch, or return `""` if there is none or no checksum is known."""
    if "sha256" not in file or (actual := pooch.file_hash(str(path))) == file["sha256"]:
        return ""
    return f"expected the SHA-256 checksum {file['sha256']}, found {actual}"
