"""Optimal transport solvers and metrics."""
