"""The stored result of `tl.decode_genes`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mioflow_sc._adata.inputs.expression import Genes, find_genes
from mioflow_sc._adata.store.components import SCALED_PCA_SCHEMA
from mioflow_sc._adata.store.fingerprint import (
    FINGERPRINTS,
    Fingerprint,
    fingerprint_columns,
    fingerprint_matrix,
    fingerprint_upstream,
)
from mioflow_sc._adata.store.schema import (
    ARRAY,
    FLOAT,
    STRING,
    TABLE,
    make_optional,
    make_schema,
)
from mioflow_sc._adata.store.serialization import has_record, read_record, register_format
from mioflow_sc._adata.store.staleness import Record, read_current_record
from mioflow_sc.core.genes.regression import GeneRegression, RBFFeatures

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData


GENES_PART = "genes"
#: The array, relative to the flow's record, by which downstream results identify a regression.
COEFFICIENTS_PATH = "genes/readout/coefficients"


_FEATURES_SCHEMA = make_schema(
    RBFFeatures,
    {
        "frame": ("pca", SCALED_PCA_SCHEMA),
        "centres": ("centers", ARRAY),
        "width": ("bandwidth", FLOAT),
    },
)
_REGRESSION_SCHEMA = make_schema(
    GeneRegression,
    {
        "basis": ("basis", _FEATURES_SCHEMA),
        "coefficients": ("coefficients", ARRAY),
        "floors": ("floors", ARRAY),
        "r2": ("r2", ARRAY),
    },
)


@register_format(
    "genes",
    version=2,
    fields={
        "names": ("names", ARRAY),
        "readout": ("regression", _REGRESSION_SCHEMA),
        "unit": ("unit", STRING),
        "samples": ("samples", TABLE),
        "observed": ("observed", ARRAY),
        "variances": ("variances", make_optional(ARRAY)),
        "gene_symbols": ("gene_symbols", make_optional(STRING)),
        "dependencies": ("dependencies", FINGERPRINTS),
    },
)
@dataclass(frozen=True)
class GenesRecord:
    """What `tl.decode_genes` stores beside the flow."""

    names: np.ndarray
    regression: GeneRegression
    unit: str  #: the axis label for plots
    samples: pd.DataFrame  #: `condition`, `time`, `sample` and `n_cells` of each group of cells
    observed: np.ndarray  #: mean expression, shape (len(samples), n_genes)
    variances: np.ndarray | None = None  #: between cells, like `observed`; None in format 1
    gene_symbols: str | None = None  #: the `var` column that readers use by default
    dependencies: list[Fingerprint] = field(default_factory=list)

    @property
    def source(self) -> str:
        """The `Expression.source` of the decoded matrix, which `unit` gives in parentheses."""
        return self.unit.partition("(")[2].removesuffix(")")

    def find(
        self, adata: AnnData, genes: Genes | None, gene_symbols: str | None
    ) -> tuple[np.ndarray, list[str]]:
        """Return the indices of `genes` among the decoded genes, and their display names."""
        hint = "`mf.tl.decode_genes` chooses the genes, and `gene_symbols=` their names."
        return find_genes(
            adata,
            genes,
            self.names,
            gene_symbols,
            "the decoded genes",
            hint,
            default_symbols=self.gene_symbols,
        )


def read_genes(adata: AnnData, key: str) -> GenesRecord:
    """Return the gene regression of the flow in `uns[key]`."""
    return read_current_record(adata, key, GenesRecord, call="mf.tl.decode_genes", part=GENES_PART)


def fingerprint_regression(
    adata: AnnData, key: str, input_key: str, groupby: str | None
) -> list[Fingerprint]:
    """Fingerprint the inputs of a result that is derived from the regression and from labels."""
    return [
        fingerprint_upstream(adata, f"{key}/{COEFFICIENTS_PATH}"),
        fingerprint_matrix(adata, input_key),  # ties the labels to their cells
        *fingerprint_columns(adata, [groupby]),
    ]


def read_derived_record(
    adata: AnnData, key: str, record_type: type[Record], *, call: str, part: str
) -> Record:
    """Return a result that is derived from the regression; raises if either is stale."""
    if has_record(adata, key, GenesRecord, part=GENES_PART):
        read_genes(adata, key)
    return read_current_record(adata, key, record_type, call=call, part=part)


def get_display_names(
    adata: AnnData, key: str, names: Iterable[str], gene_symbols: str | None
) -> np.ndarray:
    """Return the symbols of the decoded genes `names`, by default those of `tl.decode_genes`."""
    default = read_default_symbols(adata, key)
    _, labels = find_genes(adata, None, names, gene_symbols, "the table", default_symbols=default)
    return np.array(labels, object)


def read_default_symbols(adata: AnnData, key: str) -> str | None:
    """Return the `gene_symbols` that `tl.decode_genes` was called with, if it has been run."""
    if not has_record(adata, key, GenesRecord, part=GENES_PART):
        return None
    stored = read_record(adata, key, GenesRecord, call="mf.tl.decode_genes", part=GENES_PART)
    return stored.gene_symbols
