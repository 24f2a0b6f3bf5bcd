"""Computations on an AnnData with a fitted model."""
