"""Execute chapters from their Markdown twins, and store them as notebooks.

Usage: python notebooks/src/build.py notebooks/src/NN_name.md ...
"""

import os
import sys
from datetime import datetime
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient


def seconds(cell):
    times = cell.metadata.pop("execution")
    start, end = (
        datetime.fromisoformat(times[key]) for key in ("iopub.execute_input", "shell.execute_reply")
    )
    return (end - start).total_seconds()


def build(twin):
    notebook, folder = jupytext.read(twin), twin.resolve().parent.parent
    NotebookClient(
        notebook, store_widget_state=False, coalesce_streams=True, resources={"metadata": {"path": folder}}
    ).execute()
    times = [seconds(cell) for cell in notebook.cells if cell.cell_type == "code"]
    for number, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":  # a progress line leaves an empty output behind
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
        cell.id = f"cell-{number}"  # random ids would change every line of a diff
    stored = folder / f"{twin.stem}.ipynb"
    nbformat.write(notebook, stored)
    written = stored.stat().st_mtime_ns
    os.utime(twin, ns=(written, written))  # JupyterLab won't open a notebook that is newer than its twin
    print(f"{twin.stem}: {sum(times):.0f} s in all; the slowest cell took {max(times):.1f} s")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        build(Path(name))
