"""A simulated atlas that is cheap to generate at any size, in memory or in a zarr store."""

import numpy as np

N_PCS = 50
N_GENES = 2000
N_EXPRESSED = 100
STATES = ["progenitor", "left", "right", "rare"]
RARE_FRACTION = 0.005
BLOCK_ROWS = 50_000
_GENE_GROUP_SIZE = N_GENES // N_EXPRESSED


def simulate_course(n_cells, n_times, rng):
    """Return points, days and codes of `STATES`: a bifurcation and a separate rare lineage."""
    day = rng.integers(n_times, size=n_cells)
    age = day / (n_times - 1) + rng.normal(0, 0.04, n_cells)
    side = rng.integers(2, size=n_cells)
    rare = rng.random(n_cells) < RARE_FRACTION
    points = 0.3 * rng.standard_normal((n_cells, N_PCS), np.float32)
    points[:, 0] += 10 * age - 5
    points[:, 1] += (2 * side - 1) * 8 * np.maximum(age - 0.3, 0) * ~rare
    points[:, 2] += 3 * np.sin(np.pi * age)
    points[:, 3] += 6 * rare
    return points, day, np.where(rare, 3, np.where(age < 0.5, 0, 1 + side))


def simulate_expression(points, rng):
    """Return sparse values: one gene of each group is expressed, and follows one component."""
    from scipy import sparse

    values = np.maximum(8 + np.tile(points, N_EXPRESSED // N_PCS), 0.1)
    genes = rng.integers(_GENE_GROUP_SIZE, size=values.shape, dtype=np.int32)
    genes += _GENE_GROUP_SIZE * np.arange(N_EXPRESSED, dtype=np.int32)
    starts = N_EXPRESSED * np.arange(len(points) + 1, dtype=np.int32)
    return sparse.csr_matrix((values.ravel(), genes.ravel(), starts), (len(points), N_GENES))


def create_adata(day, state, **matrices):
    import pandas as pd
    from anndata import AnnData

    obs = pd.DataFrame(
        {"day": day, "state": pd.Categorical.from_codes(state, STATES)},
        index=[f"cell_{i:013}" for i in range(len(day))],  # as long as a 10x barcode
    )
    var = pd.DataFrame(index=[f"gene_{i}" for i in range(N_GENES)])
    components = np.arange(N_GENES) // _GENE_GROUP_SIZE % N_PCS
    loadings = np.eye(N_PCS, dtype=np.float32)[components] * (N_PCS / N_EXPRESSED)
    return AnnData(obs=obs, var=var, varm={"PCs": loadings}, **matrices)


def simulate_atlas(n_cells, n_times):
    rng = np.random.default_rng(0)
    points, day, state = simulate_course(n_cells, n_times, rng)
    return create_adata(day, state, X=simulate_expression(points, rng), obsm={"X_pca": points})


def write_store(path, n_cells, n_times):
    """Write block by block, so that the atlas never has to fit in memory."""
    import zarr

    rng = np.random.default_rng(0)
    columns = []
    chunks = BLOCK_ROWS * N_EXPRESSED // 50
    store = zarr.open_group(path, mode="w-")
    x = store.create_group("X")
    x.attrs.update(
        {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": [n_cells, N_GENES]}
    )
    size = n_cells * N_EXPRESSED
    data = x.create_array("data", shape=size, chunks=chunks, dtype="float32")
    indices = x.create_array("indices", shape=size, chunks=chunks, dtype="int32")
    x.create_array("indptr", data=N_EXPRESSED * np.arange(n_cells + 1), chunks=BLOCK_ROWS)
    obsm = store.create_group("obsm", attributes=_describe_encoding("dict", "0.1.0"))
    pca = obsm.create_array(
        "X_pca",
        shape=(n_cells, N_PCS),
        chunks=(BLOCK_ROWS, N_PCS),
        dtype="float32",
        attributes=_describe_encoding("array", "0.2.0"),
    )
    for start in range(0, n_cells, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, n_cells)
        points, *labels = simulate_course(stop - start, n_times, rng)
        values = simulate_expression(points, rng)
        span = slice(start * N_EXPRESSED, stop * N_EXPRESSED)
        pca[start:stop], data[span], indices[span] = points, values.data, values.indices
        columns.append(labels)
    _write_annotations(store, create_adata(*np.hstack(columns)))
    zarr.consolidate_metadata(path)


def _write_annotations(store, adata):
    from anndata.io import write_elem

    store.attrs.update(_describe_encoding("anndata", "0.1.0"))
    for slot in ("obs", "var"):
        write_elem(store, slot, getattr(adata, slot))
    write_elem(store, "varm", dict(adata.varm))


def _describe_encoding(kind, version):
    return {"encoding-type": kind, "encoding-version": version}
