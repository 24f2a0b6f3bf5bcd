"""Readers for the matrices and columns that the user provides."""
