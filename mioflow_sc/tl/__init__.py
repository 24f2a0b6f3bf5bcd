"""Tools: fit a flow and ask questions of it."""

from mioflow_sc.core.training.settings import FlowSettings
from mioflow_sc.tl._compare_conditions import compare_conditions
from mioflow_sc.tl._compare_lineages import compare_lineages
from mioflow_sc.tl._condensation import condensation
from mioflow_sc.tl._decode_genes import decode_genes
from mioflow_sc.tl._diffusion_map import diffusion_map
from mioflow_sc.tl._fates import fates
from mioflow_sc.tl._gene_modules import gene_modules
from mioflow_sc.tl._holdout import holdout
from mioflow_sc.tl._jacobian import jacobian
from mioflow_sc.tl._mioflow import mioflow
from mioflow_sc.tl._perturb import perturb
from mioflow_sc.tl._phate import phate
from mioflow_sc.tl._phate_ingest import phate_ingest
from mioflow_sc.tl._predict import predict
from mioflow_sc.tl._rank_genes import rank_genes
from mioflow_sc.tl._time_coupled_diffmap import time_coupled_diffmap
from mioflow_sc.tl._velocity import velocity

__all__ = [
    "FlowSettings",
    "compare_conditions",
    "compare_lineages",
    "condensation",
    "decode_genes",
    "diffusion_map",
    "fates",
    "gene_modules",
    "holdout",
    "jacobian",
    "mioflow",
    "perturb",
    "phate",
    "phate_ingest",
    "predict",
    "rank_genes",
    "time_coupled_diffmap",
    "velocity",
]
