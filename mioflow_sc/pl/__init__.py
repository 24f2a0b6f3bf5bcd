"""Plots."""

from mioflow_sc.pl._animation import animation
from mioflow_sc.pl._condensation import condensation
from mioflow_sc.pl._condition_contrasts import condition_contrasts
from mioflow_sc.pl._fate_entropy import fate_entropy
from mioflow_sc.pl._fates import fates
from mioflow_sc.pl._gene_heatmap import gene_heatmap
from mioflow_sc.pl._gene_modules import gene_modules
from mioflow_sc.pl._gene_trends import gene_trends
from mioflow_sc.pl._growth import growth
from mioflow_sc.pl._growth_rates import growth_rates
from mioflow_sc.pl._holdout import holdout
from mioflow_sc.pl._jacobian import jacobian
from mioflow_sc.pl._lineage_contrasts import lineage_contrasts
from mioflow_sc.pl._losses import losses
from mioflow_sc.pl._perturbation import perturbation
from mioflow_sc.pl._ranked_genes import ranked_genes
from mioflow_sc.pl._trajectories import trajectories
from mioflow_sc.pl._transitions import transitions
from mioflow_sc.pl._velocity import velocity

__all__ = [
    "animation",
    "condensation",
    "condition_contrasts",
    "fate_entropy",
    "fates",
    "gene_heatmap",
    "gene_modules",
    "gene_trends",
    "growth",
    "growth_rates",
    "holdout",
    "jacobian",
    "lineage_contrasts",
    "losses",
    "perturbation",
    "ranked_genes",
    "trajectories",
    "transitions",
    "velocity",
]
