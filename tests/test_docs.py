"""The manual and the citation file agree with the package."""

import re
from pathlib import Path

import mioflow_sc as mf

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
PUBLIC_NAMES = [f"{module}.{name}" for module in mf.__all__ for name in getattr(mf, module).__all__]


def find_all(pattern, *paths):
    return [m for path in paths for m in re.findall(pattern, path.read_text("utf-8"), re.MULTILINE)]


def test_api_page_lists_every_public_name_once():
    assert sorted(find_all(r"^   (\w+\.\w+)$", ROOT / "docs/api.md")) == sorted(PUBLIC_NAMES)


def test_manual_mentions_only_public_names():
    names = find_all(r"(?:\bmf\.|`)((?:pp|tl|pl|get|datasets)\.\w+)", ROOT / "README.md", *PAGES)
    assert names
    assert set(names) <= set(PUBLIC_NAMES)


def test_manual_mentions_only_existing_benchmark_scripts():
    paths = find_all(r"benchmarks/\w+\.py", *PAGES)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_citation_has_package_version():
    assert find_all(r"^version: (.+)$", ROOT / "CITATION.cff") == [mf.__version__]
