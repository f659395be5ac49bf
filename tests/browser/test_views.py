"""Views under strain: saved, full of odd text, flooded, repeated and large."""

import subprocess
import sys
from pathlib import Path

import nbformat
from playwright.sync_api import expect
from support.graphs import GROUPS
from support.kernel import PREAMBLE

ODD = """<b>it's</b> "a:b" $x$ 数据 \\"""


def test_views_can_be_read_with_no_kernel_and_as_html(lab):
    asset = "said = rs.Hook.success(lambda context: print('heard', context.output))\n"
    asset += "answer = rs.Asset(lambda: 6 * 7, name='answer', hooks=[said])"
    lab.start(f"{PREAMBLE}\n{asset}", "%rivers", "%rivers run")
    bench = lab.run(1)
    lab.run(2)
    expect(bench.locator(".rv-twin")).to_contain_text("heard 42")
    lab.command("docmanager:save")
    lab.page.evaluate("jupyterapp.serviceManager.sessions.stopIfNeeded('test.ipynb')")
    saved = nbformat.read("test.ipynb", 4)
    saved.cells.append(nbformat.v4.new_markdown_cell("Sent by a stranger."))
    nbformat.write(saved, "untrusted.ipynb")
    convert = [sys.executable, "-m", "nbconvert", "--to=html", "--template=basic", "test.ipynb"]
    subprocess.run(convert, check=True, capture_output=True)

    def check(holder):
        expect(holder.get_by_alt_text("The graph of 1 steps")).to_have_count(2)
        for picture in holder.get_by_alt_text("The graph of 1 steps").all():
            expect(picture).to_be_visible()
        expect(holder.get_by_text("heard 42").locator("visible=true")).to_have_count(2)
        assert "widget" not in holder.inner_text().lower()

    for name in ("test.ipynb", "untrusted.ipynb"):
        lab.visit("lab")
        lab.page.wait_for_function("window.jupyterapp?.commands.hasCommand('docmanager:open')")
        lab.page.evaluate("jupyterapp.restored")
        lab.command("docmanager:open", path=name, kernelPreference={"shouldStart": False})
        check(lab.page.locator(".jp-Notebook:visible"))
    lab.page.set_content(Path("test.html").read_text("utf-8"))
    check(lab.page.locator("body"))


def test_odd_text_is_shown_literally(lab):
    source = f"""{PREAMBLE}
ODD = {ODD!r}
M = rs.MetadataValue
facts = {{ODD: ODD, "md": M.md(f"**bold** {{ODD}} ![x](http://127.0.0.1:9/x.png)"), "sql": M.sql(ODD),
         "url": M.url("javascript:alert(1)"), "image": M.image("http://127.0.0.1:9/y.png")}}
odd = rs.Asset(lambda: rs.Output({{ODD: 1}}, metadata=facts), name=ODD, group=ODD, kinds="<i>")
def fail(): raise ValueError(ODD)
bad = rs.Asset(fail, name="bad", deps=[ODD], group=ODD)
%rivers run --no-raise"""
    lab.start(source, "%rivers")
    bench = lab.run(1).locator(".rv-bench")
    inspector = bench.locator("[data-part=inspector]")
    expect(bench.locator(".frame text")).to_have_text(ODD)
    bench.locator(".node", has_text=ODD).click()
    expect(inspector.locator(".rv-title")).to_have_text(ODD)
    expect(inspector.locator("tr").first).to_have_text(ODD * 2)
    expect(inspector.locator("strong")).to_have_text("bold")
    assert inspector.locator("[data-pane=Result] :is(b, img, a[href^=java])").count() == 0
    bench.locator(".node[data-step=bad]").click()
    expect(inspector).to_contain_text(f"ValueError: {ODD}")
    bench.locator(".frame .fold").click()
    expect(inspector.locator(".rv-title")).to_have_text(ODD)
    expect(lab.cell(0).locator(".rv-error")).to_contain_text(f"ValueError: {ODD}")


def test_a_flood_of_steps_and_of_lines(lab):
    source = f"""{PREAMBLE}
many = [rs.Asset(lambda: 1, name=f"a{{n}}", group=f"g{{n // 100}}") for n in range(2000)]
chatty = rs.Asset(lambda: [print("line", n) for n in range(100_000)][0], name="chatty")
%rivers register many"""
    lab.start(source, "%rivers", "%rivers run", "%rivers logs chatty")
    bench, run = lab.run(1).locator(".rv-bench"), lab.run(2)
    expect(run).to_contain_text("2,001 ran")
    expect(bench).to_contain_text("2,001 fresh")
    expect(run).to_contain_text("line 99999")
    assert run.text_content().count("line ") < 300
    expect(lab.run(3)).to_contain_text("line 0\nline 1\n")
    assert "rate exceeded" not in lab.page.locator(".jp-Notebook").text_content()


def test_running_one_cell_200_times_leaves_nothing_behind(lab):
    source = f"""{PREAMBLE}
import gc, ipywidgets
one = rs.Asset(lambda: 1, name="one")
def usage():
    gc.collect()
    return len(ipywidgets.widgets.widget._instances), len(gc.get_objects())"""
    verdict = "print('level', usage()[0] == early[0], usage()[1] < early[1] + 3000)"
    lab.start(source, "%rivers\n%rivers run --force", "early = usage()", verdict)
    for count in range(200):
        lab.run(1)
        if count == 49:
            lab.run(2)
    expect(lab.run(3)).to_contain_text("level True True")
    expect(lab.page.locator(".rv-bench")).to_have_count(1)


def test_a_large_graph_is_folded_and_readable(lab):
    lab.start(PREAMBLE + GROUPS, "%rivers")
    bench = lab.run(1).locator(".rv-bench")
    expect(bench.locator(".node")).to_have_count(20)
    assert bench.locator(".node .name").first.bounding_box()["height"] >= 10
    bench.get_by_label("Find an asset").fill("g19_a24")
    lab.page.keyboard.press("Enter")
    expect(bench.locator(".node")).to_have_count(44)
    expect(bench.locator(".node.chosen")).to_be_in_viewport()
