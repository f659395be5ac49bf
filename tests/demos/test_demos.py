import re

import nbformat
import pytest
from running import DEMOS, executed

every_demo = pytest.mark.parametrize("demo", DEMOS, ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@every_demo
@pytest.mark.timeout(600)
def test_a_demo_runs_twice_in_a_row_with_no_complaint(demo, tmp_path):
    for _ in range(2):
        outputs = outputs_of(executed(demo, tmp_path))
        assert [output.text for output in outputs if output.get("name") == "stderr"] == []
        assert any("The graph of" in str(output) for output in outputs)


@every_demo
def test_a_demo_is_saved_with_small_outputs_that_name_no_local_path(demo):
    text = demo.read_text("utf-8")
    assert outputs_of(nbformat.reads(text, 4)) and len(text) < 400_000
    assert (
        re.findall(r"(?<![\w.:/])/(?:tmp|home|root|Users|usr|opt|work)/\S*|site-packages", text)
        == []
    )
    for target in re.findall(r"\]\((?!https:)([\w./-]+)\)", text):
        assert (demo.parent / target).exists(), target
