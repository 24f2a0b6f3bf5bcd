"""Entry point of `python -m mioflow_sc.cli`."""

from mioflow_sc.cli import app

if __name__ == "__main__":
    app(prog_name="mioflow-sc")
