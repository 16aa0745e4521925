"""Sphinx settings. Build with `sphinx-build -W docs docs/_build`."""

import scmrec

project = "scmrec"
author = copyright = "The scmrec developers"
release = scmrec.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "literal"
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_preserve_defaults = True
napoleon_use_rtype = False
html_theme = "furo"
