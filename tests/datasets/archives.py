"""Small simulated archives in the layouts of the public data sets. No cell here is real.

`python tests/datasets/archives.py GSE186305_RAW.tar` writes the AML one, for its tutorial.
"""

import gzip
import io
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

from mioflow_sc.datasets._download import read_manifest

EB_SAMPLES = ["T0_1A", "T2_3B", "T4_5C", "T6_7D", "T8_9E"]
HASHTAGS = [f"A030{i}" for i in range(1, 7)]
# The simulated day of each mouse; the untreated ones are at 0.
AML_MICE = {
    "KF16_TP0_1": {"none": 0},
    "KF16_TP0_2": {"none": 0},
    "KF16_POOL_1": {"A0301": 0, "A0302": 0, "A0303": 2, "A0305": 2},
    "KF16_POOL_2": {"A0301": 5, "A0302": 5, "A0303": 7, "A0305": 7},
}
DEFECTS = ["doublet", "unstained", "no_hashtag_barcode", "empty", "dying"]


def write_archive(path, members):
    """Write `{name: bytes}` as a zip or a tar, by the suffix of `path`."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def _encode_lines(rows):
    return "".join(f"{row}\n" for row in rows).encode()


def _encode_matrix(counts):
    file = io.BytesIO()
    mmwrite(file, sparse.coo_array(counts.T), field="integer", symmetry="general")
    return file.getvalue()


def _make_barcodes(count):
    """Return barcodes that repeat across libraries, as real barcodes can."""
    letters = str.maketrans("0123", "ACGT")
    return [np.base_repr(i, 4).zfill(16).translate(letters) for i in range(count)]


def make_embryoid_body_members(n_cells=60, seed=0):
    """Return the files of `scRNAseq.zip`, and each sample's counts as a DataFrame."""
    rng = np.random.default_rng(seed)
    genes = ["NANOG", "NA", "TWICE", "TWICE", "RARE", "MT-CO1", "MT-ND1"]
    genes += [f"GENE{i}" for i in range(20)]
    members = {}
    truth = {}
    for rank, sample in enumerate(EB_SAMPLES):
        base_mean = np.array([40 / (1 + rank), 5, 5, 5, 0.01, *[12] * 22])
        counts = rng.poisson(base_mean * rng.lognormal(0.3 * rank, 0.4, (n_cells, 1)))
        barcodes = [f"{barcode}-1" for barcode in _make_barcodes(n_cells)]
        directory = f"scRNAseq/{sample}"
        members[f"{directory}/matrix.mtx"] = _encode_matrix(counts)
        members[f"{directory}/genes.tsv"] = _encode_lines(
            f"ENSG{i:011}\t{g}" for i, g in enumerate(genes)
        )
        members[f"{directory}/barcodes.tsv"] = _encode_lines(barcodes)
        members[f"__MACOSX/{directory}/._matrix.mtx"] = b"\x00\x05\x16\x07"
        truth[sample] = pd.DataFrame(counts, [f"{b}_{sample}" for b in barcodes], genes)
    return members, truth


def make_embryoid_body_arrays(n_cells=100, seed=0):
    """Return the arrays of `eb_velocity_v5.npz`."""
    rng = np.random.default_rng(seed)
    return {
        "pcs": rng.normal(3, np.linspace(9, 1, 100), (n_cells, 100)),
        "phate": rng.normal(0, 0.01, (n_cells, 2)),
        "sample_labels": rng.permutation(n_cells) % 5,
        "unused_objects": np.array([None]),
    }


def make_aml_members(cells_per_mouse=300, seed=0):
    """Return the files of `GSE186305_RAW.tar`, and the ground truth for each barcode.

    Treatment selects a stem-like state, lowers Slpi and raises B2m. This is invented so that
    an analysis has something to find; it says nothing about the real experiment.
    """
    rng = np.random.default_rng(seed)
    signature = read_manifest("aml_chemotherapy")["stem_cell_signature"]
    # Each gene's response to stemness and to the drug.
    effects = dict.fromkeys(signature["up"], (0.4, 0)) | dict.fromkeys(signature["down"], (-0.4, 0))
    effects |= {"Slpi": (-0.3, -1.0), "B2m": (0.1, 1.0), "mt-Co1": (0, 0), "mt-Nd1": (0, 0)}
    effects |= {f"Sim{i}": (0, rng.normal(0, 0.8) * (i < 40)) for i in range(300)}
    base_mean = rng.uniform(4, 12, len(effects))
    genes = _encode_lines(
        f"ENSMUSG{i:011}\t{gene}\tGene Expression" for i, gene in enumerate(effects)
    )

    files = {}
    truth = []
    for library, mice in AML_MICE.items():
        cells = pd.DataFrame({"hashtag": np.repeat(list(mice), cells_per_mouse)})
        defects = DEFECTS if "POOL" in library else DEFECTS[-2:]
        cells["defect"] = rng.choice(
            ["", *defects], len(cells), p=_make_defect_probabilities(len(defects))
        )
        day = cells["hashtag"].map(mice).to_numpy()
        stem_like = rng.uniform(size=len(cells)) < 1 / (1 + 9 * np.exp(-0.5 * day))
        state = np.column_stack([rng.normal(3.0 * stem_like - 1, 0.6), -np.expm1(-day / 4)])
        mean = base_mean * np.exp(state @ np.array(list(effects.values())).T)
        mean[cells["defect"] == "empty"] *= 0.05
        mean[cells["defect"] == "dying", list(effects).index("mt-Co1")] = 3000
        barcodes = np.array(_make_barcodes(len(cells)))
        files[library] = (
            _encode_matrix(rng.poisson(mean)),
            _encode_lines(f"{b}-1" for b in barcodes),
            genes,
        )
        if "POOL" in library:
            files[f"{library}_HTO"] = _make_hashtag_files(library, cells, barcodes, rng)
        names = [f"{barcode}-1_{library}" for barcode in barcodes]
        truth.append(cells.assign(library=library, day=day, stem_like=stem_like).set_axis(names))

    members = {
        f"GSM{number:07}_{library}_{name}.gz": gzip.compress(content, compresslevel=1, mtime=0)
        for number, (library, contents) in enumerate(files.items())
        for name, content in zip(
            ["matrix.mtx", "barcodes.tsv", "features.tsv"], contents, strict=True
        )
    }
    return members, pd.concat(truth)


def _make_defect_probabilities(defect_count):
    return [1 - 0.03 * defect_count, *[0.03] * defect_count]


def _make_hashtag_files(library, cells, barcodes, rng):
    first_tag = cells["hashtag"].map(HASHTAGS.index).to_numpy()
    second_tag = cells["hashtag"].map({"A0301": 1, "A0302": 2, "A0303": 4, "A0305": 0}).to_numpy()
    # Hashtags differ in background, and `unmapped` can outnumber them all.
    mean = np.tile([8.0, 30, 5, 0.2, 12, 0.2, 900], (len(cells), 1))
    stained = (cells["defect"] != "unstained").to_numpy()
    doublet = cells["defect"] == "doublet"
    mean[stained, first_tag[stained]] += rng.lognormal(6, 0.2, stained.sum())
    mean[doublet, second_tag[doublet]] += rng.lognormal(6, 0.2, doublet.sum())
    rows = rng.permutation(np.flatnonzero(cells["defect"] != "no_hashtag_barcode"))
    separator = "-" if library.endswith("1") else "_"
    names = [separator.join(["TotalSeq", tag, "ACCCACCAGTAAGAC"]) for tag in HASHTAGS]
    return (
        _encode_matrix(rng.poisson(mean)[rows]),
        _encode_lines(barcodes[rows]),
        _encode_lines([*names, "unmapped"]),
    )


if __name__ == "__main__":
    write_archive(Path(sys.argv[1]), make_aml_members()[0])
