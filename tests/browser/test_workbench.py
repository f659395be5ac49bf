from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.kernel import PREAMBLE
from support.lab import write_notebook
from support.signals import IN_A_CELL, signal

PIPELINE = f"""{PREAMBLE}{IN_A_CELL}
import pandas as pd
LATE = 15

@rs.Hook.success
def announce(context):
    print(f"{{context.output:.0%}} were late")

class Delays(rs.Asset):
    group = "raw"
    @classmethod
    def materialize(cls):
        return pd.DataFrame({{"minutes": [3, 20, 75, -4]}})

class Gates(rs.MultiAsset):
    group = "raw"
    east, west = rs.AssetDef(), rs.AssetDef()
    @classmethod
    def materialize(cls):
        return {{"east": 1, "west": 2}}

class LateRate(rs.Asset):
    hooks = [announce]
    @classmethod
    def materialize(cls, delays, east):
        late = delays.minutes > LATE
        return late.sum() / (len(late) if LATE else 0 // 0)
"""
SLOW = "slow = rs.Asset(lambda: print('working') or wait_for('slow'), name='slow')"


def node(bench, name, state=""):
    return bench.locator(f'.node[data-step="{name}"]' + f".rv-{state}" * bool(state))


def press(holder, name):
    holder.get_by_role("button", name=name, exact=True).click()


def test_inspect_edit_run_and_look_back(lab):
    lab.start(PIPELINE, "%rivers run", "%rivers", "LATE = 60")
    lab.run(1)
    bench = lab.run(2).locator(".rv-bench")
    inspector = bench.locator("[data-part=inspector]")
    expect(lab.cell(2).locator(".rv-twin")).to_be_hidden()
    node(bench, "delays").click()
    expect(inspector.locator(".rv-table")).to_contain_text("minutes int64")
    expect(inspector).to_contain_text("DataFrame of 4 × 1")
    expect(bench.locator(".node.lit")).to_have_count(2)
    node(bench, "late_rate").click()
    expect(inspector).to_contain_text("hook announce 50% were late")
    inspector.get_by_role("tab", name="Source").click()
    expect(inspector.get_by_text("class LateRate(rs.Asset)")).to_be_visible()

    lab.run(3)
    expect(node(bench, "late_rate", "stale")).to_be_visible()
    expect(node(bench, "delays", "fresh")).to_be_visible()
    expect(inspector).to_contain_text("LATE: 15 → 60")
    press(bench, "Run 1")
    expect(node(bench, "late_rate", "fresh")).to_be_visible()
    expect(inspector).to_contain_text("25% were late")

    inspector.get_by_role("tab", name="History").click()
    inspector.locator("[data-do=recall]").nth(1).click()
    expect(node(bench, "late_rate", "done")).to_be_visible()
    expect(inspector).to_contain_text("50% were late")
    expect(bench.locator(".rv-timeline")).to_contain_text("worker 1")
    bench.get_by_label("Past runs").select_option(index=1)
    expect(node(bench, "delays", "cached")).to_be_visible()
    press(bench, "Back to now")
    expect(node(bench, "delays", "fresh")).to_be_visible()


def test_search_folding_and_the_keyboard(lab):
    lab.start(PIPELINE, "%rivers")
    bench, keys = lab.run(1).locator(".rv-bench"), lab.page.keyboard
    title = bench.locator(".rv-title")
    bench.locator('.frame [data-on="group:raw"]').click()
    expect(node(bench, "group:raw")).to_contain_text("2 assets")
    expect(bench.locator(".node")).to_have_count(2)

    bench.get_by_label("Find an asset").fill("WES")
    expect(bench.locator(".node.lit")).to_have_attribute("data-step", "group:raw")
    keys.press("Enter")
    expect(title).to_have_text("west")
    expect(bench.locator(".node")).to_have_count(4)
    expect(bench.locator(".edge")).to_have_count(2)
    bench.get_by_label("Find an asset").fill("north")
    keys.press("Enter")
    expect(bench.get_by_role("alert")).to_have_text("No asset has 'north' in its name.")
    bench.get_by_label("Find an asset").fill("")

    node(bench, "east").click()
    keys.press("ArrowRight")
    expect(title).to_have_text("late_rate")
    before = node(bench, "east").bounding_box()["width"]
    keys.press("-")
    assert node(bench, "east").bounding_box()["width"] < before
    keys.press("0")
    assert node(bench, "east").bounding_box()["width"] == pytest.approx(before)
    node(bench, "east").click()
    keys.press("Enter")
    expect(node(bench, "gates")).to_contain_text("2 outputs")
    expect(lab.page.locator(".jp-Cell")).to_have_count(2)

    start = node(bench, "gates").bounding_box()
    lab.page.mouse.move(start["x"] + 40, start["y"] + 10)
    lab.page.mouse.down()
    lab.page.mouse.move(start["x"] + 90, start["y"] + 10, steps=3)
    lab.page.mouse.up()
    assert node(bench, "gates").bounding_box()["x"] == pytest.approx(start["x"] + 50, abs=1)


def test_cancel_and_controls_that_cannot_work(lab):
    lab.start(PIPELINE + SLOW, "%rivers", "%rivers run slow")
    bench = lab.run(1).locator(".rv-bench")
    node(bench, "slow").click()
    press(bench.locator("[data-part=inspector]"), "Run")
    expect(node(bench, "slow", "running")).to_be_visible()
    expect(bench.locator("[data-part=inspector]")).to_contain_text("working")
    press(bench, "Cancel")
    expect(node(bench, "slow", "missing")).to_be_visible()
    expect(bench).to_contain_text("1 canceled")

    lab.run(2, wait=False)
    expect(node(bench, "slow", "running")).to_be_visible()
    expect(bench.get_by_role("button", name="Cancel")).to_be_disabled()
    signal("slow")
    expect(bench.get_by_role("button", name="Force")).to_be_enabled()

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(bench).to_have_count(0)
    expect(lab.cell(1).get_by_alt_text("The graph of 4 steps")).to_be_visible()


def test_a_failure_opens_by_itself_and_can_be_debugged(lab):
    lab.start(PIPELINE + "LATE, API_TOKEN = 0, 'opensesame'", "%rivers")
    bench = lab.run(1).locator(".rv-bench")
    inspector = bench.locator("[data-part=inspector]")
    press(bench, "Run 4")
    expect(inspector.locator(".rv-error")).to_contain_text("ZeroDivisionError")
    press(inspector, "Debug")
    expect(inspector.locator("[data-pane=Debug]")).to_contain_text("Series of 4")
    inspector.get_by_label("Expression").fill("int(late.sum()) + LATE")
    lab.page.keyboard.press("Enter")
    expect(inspector).to_contain_text("LATE\n3")
    inspector.get_by_label("Expression").fill("[API_TOKEN]")
    lab.page.keyboard.press("Enter")
    expect(inspector).to_contain_text("['***']")


def test_a_large_value_is_not_loaded_to_be_shown(lab):
    big = "import numpy, psutil\nbig = rs.Asset(lambda: numpy.zeros(125_000_000), name='big')"
    held = "print('held', psutil.Process().memory_info().rss < 500e6, "
    held += "any('.rivers/values' in m.path for m in psutil.Process().memory_maps()))"
    lab.start(f"{PREAMBLE}\n{big}\n%rivers run", "%rivers", held)
    bench = lab.run(1).locator(".rv-bench")
    node(bench, "big").click()
    expect(bench).to_contain_text("and 124,999,994 more rows")
    expect(lab.run(2)).to_contain_text("held True False")


@pytest.mark.parametrize("lab", ["notebook"], indirect=True)
def test_notebook_7(lab):
    write_notebook("seven.ipynb", PIPELINE, "%rivers")
    lab.open("seven.ipynb", under="notebooks")
    lab.run(0)
    bench = lab.run(1).locator(".rv-bench")
    press(bench, "Run 4")
    node(bench, "late_rate", "fresh").click()
    expect(bench.locator("[data-part=inspector]")).to_contain_text("50% were late")


def test_the_daemon_keeps_the_graph_up_to_date(lab):
    Path("word.txt").write_text("before")
    source = f"""{PREAMBLE}
word = rs.Asset(lambda: open("word.txt").read(), name="word", automation_condition=rs.AutomationCondition.eager())
job = rs.Job("job", [word])
yearly = rs.Schedule("0 0 1 1 *", "job", name="yearly")"""
    lab.start(source, "%rivers")
    bench = lab.run(1).locator(".rv-bench")
    inspector, schedule = (
        bench.locator("[data-part=inspector]"),
        bench.locator("[data-automation=yearly]"),
    )
    press(bench, "Start the daemon")
    node(bench, "word", "fresh").click()
    Path("word.txt").write_text("after")
    expect(inspector).to_contain_text("'after'")
    expect(inspector.locator("[data-pane=Condition]")).to_contain_text("✕ missing or stale")
    press(schedule, "Turn on")
    expect(schedule).to_contain_text("next ")
    press(bench, "Stop the daemon")
    expect(bench).to_contain_text("The daemon is off")
