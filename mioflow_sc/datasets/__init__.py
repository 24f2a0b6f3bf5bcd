"""Simulated and public time courses."""

from mioflow_sc.datasets._aml_chemotherapy import aml_chemotherapy
from mioflow_sc.datasets._embryoid_body import embryoid_body, embryoid_body_pcs
from mioflow_sc.datasets._petal import petal
from mioflow_sc.datasets._simulate_clones import simulate_clones
from mioflow_sc.datasets._simulate_differentiation import simulate_differentiation
from mioflow_sc.datasets._simulate_treatment import simulate_treatment
from mioflow_sc.datasets._tree import branching_tree

__all__ = [
    "aml_chemotherapy",
    "branching_tree",
    "embryoid_body",
    "embryoid_body_pcs",
    "petal",
    "simulate_clones",
    "simulate_differentiation",
    "simulate_treatment",
]
