"""The examples on a page run in order: `python` blocks as one script, `ipython` blocks as cells."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_scripts(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", pages_with("ipython"))
def test_cells(page, start_kernel):
    kernel = start_kernel("")
    assert [kernel.attempt(source).error for source in blocks(page, "ipython")] == [None] * len(
        blocks(page, "ipython")
    )


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_ci_runs_the_readmes_test_command():
    (command,) = [block.strip() for block in blocks(PAGES[0], "sh") if "pytest" in block]
    assert command in (ROOT / ".ci" / "run").read_text()
