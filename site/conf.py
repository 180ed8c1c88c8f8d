"""Sphinx settings for the read-along site, which `make site` builds from the repository's root."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "Off-policy evaluation, by running it"
extensions = ["myst_nb", "sphinx-mathjax-offline", "read_along"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "notebooks/*.ipynb", "docs/*.md"]
exclude_patterns = [".*", "build"]  # spares Sphinx a walk through the virtual environments

nb_execution_mode = "off"
nb_merge_streams = True
myst_enable_extensions = ["dollarmath", "html_image"]
myst_dmath_double_inline = True
myst_heading_anchors = 6

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
