"""Build with `sphinx-build -W docs docs/_build`. It needs no network.

Set MIOFLOW_SC_INTERSPHINX=1 to download the inventories that link to other libraries' manuals.
"""

import os
import shutil
from pathlib import Path

import mioflow_sc

project = "mioflow_sc"
author = "The mioflow_sc developers"
project_copyright = "2027, the mioflow_sc developers"
version = release = mioflow_sc.__version__

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.intersphinx",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
]
exclude_patterns = ["_build"]

# An unreachable inventory is a warning, which fails a build with -W, so downloads are opt-in.
# Without them, references to other libraries are rendered as plain code.
if os.environ.get("MIOFLOW_SC_INTERSPHINX") == "1" or os.environ.get("READTHEDOCS") == "True":
    intersphinx_mapping = {
        "anndata": ("https://anndata.readthedocs.io/en/stable/", None),
        "joblib": ("https://joblib.readthedocs.io/en/stable/", None),
        "matplotlib": ("https://matplotlib.org/stable/", None),
        "numpy": ("https://numpy.org/doc/stable/", None),
        "pandas": ("https://pandas.pydata.org/docs/", None),
        "python": ("https://docs.python.org/3/", None),
        "scanpy": ("https://scanpy.readthedocs.io/en/stable/", None),
        "scipy": ("https://docs.scipy.org/doc/scipy/", None),
    }
intersphinx_timeout = 20
# Strip the prompts and the output when an example is copied.
copybutton_exclude = ".linenos, .gp, .go"

# The docstrings put slots and columns in single backticks.
default_role = "literal"
napoleon_google_docstring = False
napoleon_use_rtype = False
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"

myst_enable_extensions = ["colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3
# The tests run the notebooks. The site shows the outputs that were committed.
nb_execution_mode = "off"

html_theme = "sphinx_book_theme"
html_title = project
html_theme_options = {"show_toc_level": 2, "navigation_with_keys": False}

# Sphinx reads nothing outside this directory.
_docs = Path(__file__).parent
(_docs / "tutorials").mkdir(exist_ok=True)
for _notebook in (_docs.parent / "tutorials").glob("*.ipynb"):
    shutil.copy2(_notebook, _docs / "tutorials")
