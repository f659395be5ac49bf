import nbformat
from playwright.sync_api import expect
from support.kernel import PREAMBLE
from support.lab import write_notebook
from support.signals import IN_A_CELL, signal

PIPELINE = """
@rs.Hook.success
def announce(context):
    print("the answer is", context.output)

class First(rs.Asset):
    hooks = [announce]

    @classmethod
    def materialize(cls):
        print("thinking about $5 and <b>$6</b>")
        wait_for("first")
        return 42

class Second(rs.Asset):
    @classmethod
    def materialize(cls, first):
        wait_for("second")
        return first + 1
"""


def test_a_run_is_live_and_its_copy_outlasts_the_kernel(lab, tmp_path):
    write_notebook(
        tmp_path / "live.ipynb", PREAMBLE + IN_A_CELL, PIPELINE, "%rivers run", "print('after')"
    )
    lab.open("live.ipynb")
    lab.run(0)
    expect(lab.run(1)).to_contain_text("rivers · added first, second")
    cell = lab.run(2, wait=False)
    expect(cell.locator(".node.rv-running[data-step=first]")).to_be_visible()
    expect(cell.locator(".node.rv-queued[data-step=second]")).to_be_visible()
    expect(cell).to_contain_text("thinking about $5 and <b>$6</b>")
    signal("first")
    expect(cell.locator(".node.rv-done[data-step=first]")).to_be_visible()
    expect(cell.locator(".rv-row[data-step=first]")).to_contain_text(
        "hook announce the answer is 42"
    )
    signal("second")
    expect(cell.get_by_alt_text("The graph of 2 steps")).to_be_visible()
    expect(lab.run(3).locator(".jp-OutputArea")).to_contain_text("after")

    lab.command("docmanager:save")
    # A copy with one more cell has no signature, so JupyterLab does not trust it.
    saved = nbformat.read(tmp_path / "live.ipynb", 4)
    saved.cells.append(nbformat.v4.new_markdown_cell("Sent by a stranger."))
    nbformat.write(saved, tmp_path / "untrusted.ipynb")
    for name in ("live.ipynb", "untrusted.ipynb"):
        lab.open(name)
        graph = lab.cell(2).get_by_alt_text("The graph of 2 steps")
        expect(graph).to_be_visible()
        assert graph.evaluate("image => image.naturalWidth") > 200
        for text in ("the answer is 42", "43", "thinking about $5 and <b>$6</b>"):
            expect(lab.cell(2).locator(".jp-OutputArea")).to_contain_text(text)


def test_deleting_a_cell_removes_its_assets_and_a_background_run_keeps_its_view(lab, tmp_path):
    doomed = "doomed = rs.Asset(lambda: 1, name='doomed')"
    cells = PREAMBLE + IN_A_CELL, PIPELINE, doomed, "%rivers run --background", "print('meanwhile')"
    write_notebook(tmp_path / "edit.ipynb", *cells)
    lab.open("edit.ipynb")
    for index in range(3):
        lab.run(index)
    lab.command("notebook:delete-cell")
    cell = lab.run(2)
    expect(cell).to_contain_text("removed doomed")
    expect(cell.locator(".node.rv-running[data-step=first]")).to_be_visible()
    other = lab.run(3).locator(".jp-OutputArea")
    signal("first")
    signal("second")
    expect(cell.get_by_alt_text("The graph of 2 steps")).to_be_visible()
    expect(cell).to_contain_text("the answer is 42")
    expect(other).to_have_text("meanwhile")
