"""The genes and scores that a call asks for, with their regression and their measured values."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from mioflow_sc._adata.inputs.expression import Expression, Genes, find_expression
from mioflow_sc._adata.inputs.scores import Score, find_score
from mioflow_sc._adata.lookup import format_names
from mioflow_sc._adata.store.genes import GENES_PART, GenesRecord, read_genes
from mioflow_sc._adata.store.serialization import has_record
from mioflow_sc._analysis.fitted_model import FittedModel
from mioflow_sc._analysis.gene_regression import regress_columns
from mioflow_sc.core.arrays.chunks import Block, check_dense_size, take_columns
from mioflow_sc.core.genes.regression import GeneRegression

_MAX_CHUNK_ENTRIES = 2**25


@dataclass(frozen=True)
class _Source:
    """Selected columns of one regression."""

    record: GenesRecord
    columns: np.ndarray  #: indices into `record.names`
    expression: Expression | None  #: None if the matrix has been deleted

    @cached_property
    def matrix_columns(self) -> np.ndarray:
        """The index of each column in `expression`, or -1 if it cannot be identified there."""
        if self.expression is None:
            return np.full(len(self.columns), -1)
        names = self.expression.names
        if names.equals(pd.Index(self.record.names)):
            return self.columns
        unique = np.flatnonzero(~names.duplicated(keep=False))
        indices = np.r_[unique, -1][names[unique].get_indexer(self.record.names)]
        return np.where(pd.Index(self.record.names).duplicated(False), -1, indices)[self.columns]

    def read_values(self, rows: np.ndarray) -> Block:
        """Return the measured values, shape (len(rows), len(columns))."""
        columns = self.matrix_columns
        if self.expression is None or (columns < 0).any():
            missing = format_names(self.record.names[self.columns[columns < 0]])
            raise KeyError(
                f"This call reads measured expression, but {self.record.source} does not hold "
                f"{missing} under a unique name. Make the call before dropping genes."
            )
        matrix = self.expression.matrix
        if sparse.issparse(matrix):
            is_csc = matrix.format == "csc"
            block = matrix[:, columns][rows] if is_csc else matrix.tocsr()[rows][:, columns]
            return sparse.csr_array(block).astype(float)
        n_chunks = len(rows) * len(columns) // _MAX_CHUNK_ENTRIES + 1
        if n_chunks == 1 or isinstance(matrix, np.ndarray):
            check_dense_size((len(rows), len(columns)), "Decode fewer `genes`.", item_bytes=8)
            return take_columns(matrix, rows, columns).astype(float)
        chunks = (take_columns(matrix, each, columns) for each in np.array_split(rows, n_chunks))
        return sparse.vstack([sparse.csr_array(chunk.astype(float)) for chunk in chunks], "csr")


@dataclass(frozen=True)
class Features:
    """Genes and scores, in the order of `names`."""

    fit: FittedModel
    names: list[str]
    units: list[str]  #: an axis label for each feature
    sources: list[_Source]
    order: np.ndarray  #: the index of each feature in the concatenated columns of `sources`

    @cached_property
    def regression(self) -> GeneRegression:
        """The regression of the features on the input space."""
        parts = [source.record.regression.select(source.columns) for source in self.sources]
        return GeneRegression.concatenate(parts).select(self.order)

    def get_sample_moments(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Return the table of samples, and their means and variances (n_samples, n_features)."""
        records = [self._complete_record(source) for source in self.sources]
        means = np.hstack([record.observed[:, columns] for record, columns in records])
        variances = np.hstack([np.asarray(r.variances)[:, columns] for r, columns in records])
        samples = records[0][0].samples
        return samples, means[:, self.order].astype(float), variances[:, self.order].astype(float)

    def read_values(self, rows: np.ndarray) -> Block:
        """Return the measured values of the cells at `rows`, shape (len(rows), n_features)."""
        blocks = [source.read_values(rows) for source in self.sources]
        if len(blocks) == 1:
            return blocks[0]
        return sparse.hstack(list(map(sparse.csr_array, blocks)), "csr")[:, self.order]

    def _complete_record(self, source: _Source) -> tuple[GenesRecord, np.ndarray]:
        """Return a record with variances, and its columns. Format 1 did not store variances.

        They are measured if the cells and genes are present, and are NaN otherwise.
        """
        record = source.record
        if record.variances is not None:
            return record, source.columns
        is_complete = self.fit.adata.n_obs == record.samples["n_cells"].sum()
        if source.expression is None or not is_complete or (source.matrix_columns < 0).any():
            return replace(record, variances=np.full_like(record.observed, np.nan)), source.columns
        basis = record.regression.basis
        record = regress_columns(self.fit, source.expression, source.matrix_columns, basis)
        return record, np.arange(len(source.columns))


def select_features(fit: FittedModel, key: str, genes: Genes, gene_symbols: str | None) -> Features:
    """Look up `genes` among the decoded genes, the columns of `obs` and the tables of `obsm`.

    Scores are regressed by this call, so they need no `tl.decode_genes` and are never stale.
    """
    adata = fit.adata
    names = list(dict.fromkeys([genes] if isinstance(genes, str) else genes))
    decoded = None
    gene_names = set(adata.var_names)
    if has_record(adata, key, GenesRecord, part=GENES_PART):
        decoded = read_genes(adata, key)
        gene_names.update(decoded.names, decoded.find(adata, None, gene_symbols)[1])
    scores = {
        name: score
        for name in names
        if (score := find_score(adata, name, is_gene=name in gene_names))
    }
    requested = [name for name in names if name not in scores]
    units = {name: f"Value ({score.source})" for name, score in scores.items()}
    sources = []
    if requested or not scores:
        decoded = decoded or read_genes(adata, key)  # raises, and names the call to run
        columns, _ = decoded.find(adata, requested, gene_symbols)
        sources.append(_Source(decoded, columns, find_expression(adata, decoded.source)))
        units |= dict.fromkeys(requested, decoded.unit)
    if scores:
        sources.append(_regress_scores(fit, scores, decoded))
    order = pd.Index([*requested, *scores]).get_indexer(pd.Index(names))
    return Features(fit, names, [units[name] for name in names], sources, order)


def select_measured_genes(fit: FittedModel, decoded: GenesRecord) -> Features:
    """Return the decoded genes that are still in the expression matrix."""
    expression = find_expression(fit.adata, decoded.source)
    source = _Source(decoded, np.arange(len(decoded.names)), expression)
    if (is_present := source.matrix_columns >= 0).any():
        source = _Source(decoded, np.flatnonzero(is_present), expression)
    names = list(decoded.names[source.columns])
    return Features(fit, names, [decoded.unit] * len(names), [source], np.arange(len(names)))


def _regress_scores(
    fit: FittedModel, scores: dict[str, Score], decoded: GenesRecord | None
) -> _Source:
    check_dense_size((fit.adata.n_obs, len(scores)), "Choose fewer `genes`.", item_bytes=8)
    matrix = np.column_stack([score.read(fit.adata) for score in scores.values()])
    expression = Expression(matrix, pd.Index(list(scores)), "the scores")
    columns = np.arange(len(scores))
    basis = None if decoded is None else decoded.regression.basis
    return _Source(regress_columns(fit, expression, columns, basis), columns, expression)
