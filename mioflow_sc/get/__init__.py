"""Stored results as tables."""

from mioflow_sc.get._condition_contrasts import condition_contrasts
from mioflow_sc.get._couplings import couplings
from mioflow_sc.get._fate_entropy import fate_entropy
from mioflow_sc.get._fates import fates
from mioflow_sc.get._gene_modules import gene_modules
from mioflow_sc.get._gene_trends import gene_trends
from mioflow_sc.get._growth_rates import growth_rates
from mioflow_sc.get._jacobian import jacobian
from mioflow_sc.get._lineage_contrasts import lineage_contrasts
from mioflow_sc.get._observed_means import observed_means
from mioflow_sc.get._perturbation import perturbation
from mioflow_sc.get._ranked_genes import ranked_genes
from mioflow_sc.get._trajectories import trajectories
from mioflow_sc.get._transitions import transitions

__all__ = [
    "condition_contrasts",
    "couplings",
    "fate_entropy",
    "fates",
    "gene_modules",
    "gene_trends",
    "growth_rates",
    "jacobian",
    "lineage_contrasts",
    "observed_means",
    "perturbation",
    "ranked_genes",
    "trajectories",
    "transitions",
]
