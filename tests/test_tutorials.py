"""The notebooks run, their claims hold, and their committed outputs come from one clean run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mioflow_sc as mf

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")

ROOT = Path(__file__).parents[1]
NAMES = sorted(path.stem for path in (ROOT / "tutorials").glob("*.ipynb"))
OFFLINE_NAMES = [name for name in NAMES if name not in ("aml", "embryoid_body")]

EMBRYOID_BODY_CHECKS = """
means = mf.get.observed_means(adata, paper_genes, groupby="fate")
means = means.pivot(index="time", columns=["gene", "group"], values="mean")
first, middle, last = means.loc[1.5], means.loc[13.5], means.loc[25.5]
assert (middle[["NANOG", "EOMES"]] < first[["NANOG", "EOMES"]] / 2).all()
for gene in ["GATA6", "HAND1", "HAND2"]:
    assert first[gene, "rest"] < middle[gene, "rest"] > last[gene, "rest"], gene
    assert middle[gene, "neuronal"] < middle[gene, "rest"] / 2, gene
for gene in ["MAP2", "ONECUT2"]:
    assert last[gene, "neuronal"] > 2 * last[gene, "rest"], gene

dlx1 = mf.get.observed_means(adata, "DLX1", groupby="lineage").query("time == 25.5")
dlx1 = dlx1.set_index("group")["mean"]
assert dlx1[["neuron", "neural crest"]].min() > 5 * dlx1["neural progenitor"]
assert set(marker_genes).isdisjoint(mf.get.ranked_genes(adata, "fate")["gene"])
"""

AML_CHECKS = """
assert is_simulated
score = mf.get.gene_trends(adata, "stem_cell_score", groupby="outcome", at="start")
score = score.pivot(index="time", columns="group", values="mean")
assert (score["expanding"] > score["shrinking"] + 1).all()
overall = mf.get.gene_trends(adata, "stem_cell_score").set_index("time")["mean"]
assert overall[7] > overall[2] + 0.5
selected_fraction = contrasts["selection"] / contrasts["effect"]
assert selected_fraction["stem_cell_score"] > selected_fraction[["B2m", "Slpi"]].max()
"""


def read_notebook(name):
    return nbformat.read(ROOT / "tutorials" / f"{name}.ipynb", as_version=4)


def get_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def get_outputs(notebook):
    return [output for cell in get_code_cells(notebook) for output in cell.outputs]


def count_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in get_outputs(notebook))


def get_output_text(notebook):
    return "\n".join(
        output.get("text") or output.get("data", {}).get("text/plain", "")
        for output in get_outputs(notebook)
    )


def check_tutorial(name, directory, *, checks="", **variables):
    """Execute a notebook with the environment `variables`, and then `checks` in its kernel."""
    notebook = read_notebook(name)
    expected_figure_count = count_figures(notebook)
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    environment = {**os.environ, **{key: str(value) for key, value in variables.items()}}
    environment.pop("MPLBACKEND", None)  # The kernel's inline backend stores the figures.
    nbclient.NotebookClient(notebook, timeout=None).execute(cwd=str(directory), env=environment)
    assert not re.findall(r"\w+Warning: .*", get_output_text(notebook))
    assert count_figures(notebook) == expected_figure_count


@pytest.mark.parametrize("name", NAMES)
def test_outputs_come_from_one_clean_run(name):
    notebook = read_notebook(name)
    counts = [cell.execution_count for cell in get_code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert count_figures(notebook)
    assert "error" not in {output.output_type for output in get_outputs(notebook)}
    # Python warnings, progress bars and absolute paths.
    assert not re.findall(r"\w+Warning: |\d+%\||(?:^|[\s'\"])/\w+/", get_output_text(notebook))


def test_every_aml_figure_is_labeled_as_simulated():
    notebook = read_notebook("aml")
    labeled = [cell for cell in get_code_cells(notebook) if cell.source.endswith("show_figure()")]
    assert len(labeled) == count_figures(notebook)


@pytest.mark.parametrize("name", mf.pl.__all__)
def test_manual_has_an_image_of_every_plot(name):
    page = (ROOT / "docs/plots.md").read_text("utf-8")
    (path,) = re.findall(rf"\((_static/{name}\.\w+)\)", page)
    assert (ROOT / "docs" / path).is_file()


@pytest.mark.slow
@pytest.mark.parametrize("name", OFFLINE_NAMES)
def test_offline_notebook_runs(name, tmp_path):
    check_tutorial(name, tmp_path)


@pytest.mark.slow
def test_embryoid_body_findings_hold(shared_data, tmp_path):
    counts_path = shared_data / "eb_counts.h5ad"
    check_tutorial(
        "embryoid_body", tmp_path, checks=EMBRYOID_BODY_CHECKS, MIOFLOW_EB_FILE=counts_path
    )


@pytest.mark.slow
def test_aml_notebook_finds_selection_in_simulated_archive(tmp_path):
    archive = tmp_path / "GSE186305_RAW.tar"
    subprocess.run([sys.executable, ROOT / "tests/datasets/archives.py", archive], check=True)
    check_tutorial("aml", tmp_path, checks=AML_CHECKS, MIOFLOW_AML_FILE=archive)
