"""Diffusion geometry: kernels, the Markov operator, distances and embeddings."""
