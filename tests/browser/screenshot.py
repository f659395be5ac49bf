"""Runs the tour in JupyterLab, and saves the run view as the README's picture."""

import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

import nbformat  # noqa: E402
from support.lab import LabPage, browsing, serving  # noqa: E402

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tour = Path(shutil.copy(ROOT / "notebooks" / "01-tour.ipynb", folder))
        sources = [cell.source for cell in nbformat.read(tour, 4).cells]
        with serving(tour.parent) as (address, token), browsing(address, 1180, 1500) as page:
            lab = LabPage(page, address, token)
            lab.open(tour.name)
            for index in range(sources.index("%rivers run") + 1):
                cell = lab.run(index)
            cell.get_by_alt_text("The graph of").wait_for()
            cell.locator(".rv-card").screenshot(path=ROOT / "docs" / "tour.png")
