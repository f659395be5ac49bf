"""Runs the tour in JupyterLab, and saves its workbench as the README's picture."""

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
        with serving(tour.parent) as (address, token), browsing(address, 1180, 1500, 1.5) as page:
            lab = LabPage(page, address, token)
            lab.open(tour.name)
            for index in range(sources.index("LATE = 60") + 1):
                lab.run(index)
            bench = lab.cell(sources.index("%rivers")).locator(".rv-bench")
            bench.locator(".node.rv-stale[data-step=chart]").wait_for()
            bench.locator(".node[data-step=by_airline]").click()
            bench.get_by_text("15 → 60").wait_for()
            page.mouse.move(0, 0)
            page.evaluate("document.activeElement.blur()")
            bench.locator("..").screenshot(path=ROOT / "docs" / "tour.png", animations="disabled")
