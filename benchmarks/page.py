"""Reads and writes the tables of the manual, between `<!-- NAME -->` and `<!-- end -->`."""

import re
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


def _find_table(name):
    """Return the path of the page that has the table `name`, and the match of the table."""
    pattern = re.compile(f"<!-- {name} -->\n(.*?)<!-- end -->", re.DOTALL)
    for path in DOCS_DIRECTORY.glob("*.md"):
        if match := pattern.search(path.read_text("utf-8")):
            return path, match
    raise KeyError(f"No page in {DOCS_DIRECTORY} has the marker <!-- {name} -->.")


def read_table(name):
    """Return the rows of a table, as dictionaries of strings."""
    lines = _find_table(name)[1][1].strip().splitlines()
    header, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def publish_table(name, rows, *, write):
    """Print `rows`, which are dictionaries with equal keys, and with `write` update the manual."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    if write:
        path, match = _find_table(name)
        before, after = match.string[: match.start(1)], match.string[match.end(1) :]
        path.write_text(f"{before}\n{table}\n{after}", "utf-8")
