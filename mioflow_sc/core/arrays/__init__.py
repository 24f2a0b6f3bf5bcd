"""Chunked passes, distances, neighbors and PCA."""
