"""A Sphinx extension that turns pages written for Jupyter and GitHub into a site, without editing them."""

import re
import shutil

from docutils import nodes
from pygments.lexers.special import TextLexer
from sphinx.transforms import SphinxTransform
from sphinx.util import logging

WIDGET = "application/vnd.jupyter.widget-view+json"
WIDGET_NOTE = "This control needs a running notebook. To try it, open the chapter with "
NAVIGATION = {"Chapters": "notebooks/*", "Manual": "docs/*\nCHANGELOG"}


def add_navigation(app, docname, source):
    if docname == app.config.root_doc:
        for caption, pages in NAVIGATION.items():
            source[0] += f"\n\n```{{toctree}}\n:caption: {caption}\n:glob:\n:hidden:\n\n{pages}\n```\n"


class HeadingAnchors(SphinxTransform):
    """Let a link name a heading as Jupyter does (#3.2-Some-heading), or as GitHub does (#32-some-heading)."""

    default_priority = 400  # before quotation marks are curled, and before MyST resolves links

    def apply(self):
        slugs = getattr(self.document, "myst_slugs", {})
        for section in self.document.findall(nodes.section):
            text = "".join(
                f"${part}$" if isinstance(part.parent, nodes.math) else part
                for part in section[0].findall(nodes.Text)
            )
            jupyter = text.replace(" ", "-")
            for anchor in jupyter, re.sub(r"[^\w-]", "", jupyter.lower()):
                slugs.setdefault(anchor, (section.line, section["ids"][0], section[0].astext()))


def keep_equations_whole(app, doctree):
    """Sphinx would wrap an equation of several lines in `split`, where \\tag is an error."""
    for equation in doctree.findall(nodes.math_block):
        equation["no-wrap"] = equation["nowrap"] = True
        equation[:] = [nodes.Text(rf"\[{equation.astext()}\]")]


def explain_widgets(app, doctree):
    """No widget state is saved, so all that a page could show is the widget's repr."""
    for output in list(doctree.findall(nodes.container)):
        if output.get("mime_type") == WIDGET:
            parts = nodes.Text(WIDGET_NOTE), nodes.literal(text="make book"), nodes.Text(".")
            output.parent.replace_self(nodes.paragraph("", "", *parts, classes=["widget-note"]))


def solution_label(node):
    """The bold "Solution 3." that opens a paragraph, if one does."""
    parts = [part for part in node.children if part.astext()] if isinstance(node, nodes.paragraph) else []
    if parts and isinstance(parts[0], nodes.strong) and re.match(r"Solution \d", parts[0].astext()):
        return parts[0]
    return None


def fold_solutions(app, doctree):
    """Wrap everything from one label to the next, or to the section's end, in a closed <details>."""

    def html(text):
        return nodes.raw("", text, format="html")

    for section in doctree.findall(nodes.section):
        if section[0].astext() != "Solutions" or not app.env.docname.startswith("notebooks/"):
            continue
        children, closing = [], []
        for node in section.children:
            if (label := solution_label(node)) is not None:
                node.remove(label)
                summary = nodes.inline("", "", *label.children)
                children += [*closing, html('<details class="solution"><summary>'), summary]
                children.append(html("</summary>"))
                closing = [html("</details>")]
            children.append(node)
        section[:] = children + closing
        if not closing:
            message = "nothing to fold under Solutions: open each solution with **Solution 1.** and so on"
            logging.getLogger(__name__).warning(message, location=section)


def write_index(app, error):
    """Web servers look for index.html, and links to the README lead to README.html."""
    if error is None:
        shutil.copyfile(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.add_transform(HeadingAnchors)
    app.connect("source-read", add_navigation)
    for step in keep_equations_whole, explain_widgets, fold_solutions:
        app.connect("doctree-read", step)
    app.connect("build-finished", write_index)
