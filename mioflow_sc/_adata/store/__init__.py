"""Serialization of results to `uns`, `obs` and `obsm`."""
