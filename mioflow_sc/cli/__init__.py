"""The `mioflow-sc` command. It calls only the public API, and imports it after parsing."""

from mioflow_sc.cli._app import app

__all__ = ["app"]
