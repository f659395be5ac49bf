"""Runs the demos as a visitor would. As a script, it saves each with its outputs.

python tests/demos/running.py
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

DEMOS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def executed(demo, folder):
    """In a new kernel, and with the live views left out, as they mean nothing without it."""
    notebook = nbformat.read(shutil.copy(demo, folder), 4)
    client = NotebookClient(notebook, store_widget_state=False, record_timing=False)
    client.execute(cwd=folder, env=os.environ | {"JPY_SESSION_NAME": demo.name})
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if "widget" not in str([*o.get("data", ())])]
    notebook.metadata.language_info = {"name": "python"}
    return notebook


if __name__ == "__main__":
    for demo in (each for each in DEMOS if each.name.startswith(tuple(sys.argv[1:]) or "")):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            text = nbformat.writes(executed(demo, folder))
            demo.write_text(text.replace(f"{Path(folder).resolve()}/", "") + "\n", "utf-8")
            print(f"{demo.name}: {time.perf_counter() - start:.0f} s")
