"""Preprocessing: the space in which the flow is learned."""

from mioflow_sc.core.autoencoder.settings import AutoencoderSettings
from mioflow_sc.pp._gae_embed import gae_embed
from mioflow_sc.pp._project import project

__all__ = ["AutoencoderSettings", "gae_embed", "project"]
