"""The geodesic autoencoder."""
