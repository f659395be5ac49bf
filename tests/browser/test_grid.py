from playwright.sync_api import expect
from support.kernel import PREAMBLE
from support.signals import IN_A_CELL, signal

ODD = """<b>it's "a:b" 数据 \\"""
PIPELINE = f"""{PREAMBLE}{IN_A_CELL}
class Sales(rs.Asset):
    partitions_def = rs.PartitionsDefinition.static_([*"012345678", {ODD!r}])
    @classmethod
    def materialize(cls, ctx):
        if ctx.partition_key == "4":
            wait_for("four")
        return f"sold on {{ctx.partition_key}}"

    @rs.action(outcome=rs.Outcome.Unmaterialize)
    @classmethod
    def drop(cls, ctx): ...
"""


def test_select_a_range_run_it_and_delete_part_of_it(lab):
    lab.start(PIPELINE, "%rivers")
    bench, mouse = lab.run(1).locator(".rv-bench"), lab.page.mouse
    strip = bench.locator(".rv-strip")

    def drag(first, last):
        strip.scroll_into_view_if_needed()
        box = strip.bounding_box()
        mouse.move(box["x"] + box["width"] * (first + 0.5) / 10, box["y"] + 9)
        mouse.down()
        mouse.move(box["x"] + box["width"] * (last + 0.5) / 10, box["y"] + 9)
        mouse.up()

    def expect_counts(text):
        expect(strip.locator("img")).to_have_attribute("alt", f"sales: {text}")

    expect_counts("10 missing")
    expect(bench.get_by_role("button", name="drop")).to_have_count(0)
    drag(5, 2)
    expect(bench.get_by_label("First key")).to_have_value("2")
    bench.get_by_role("button", name="Run range").click()
    expect_counts("1 running · 6 missing · 3 done")
    signal("four")
    expect_counts("6 missing · 4 fresh")

    drag(3, 3)
    expect(bench.locator("[data-part=inspector]")).to_contain_text("sold on 3")
    bench.get_by_role("button", name="drop", exact=True).click()
    bench.get_by_label("Last key").fill("7")
    expect(bench.get_by_role("alert")).to_be_empty()
    expect(bench.get_by_role("button", name="drop", exact=True)).to_be_disabled()
    bench.get_by_label("Last key").fill("3")
    for answer, counts in (("No", "6 missing · 4 fresh"), ("Yes, drop", "7 missing · 3 fresh")):
        bench.get_by_role("button", name="drop", exact=True).click()
        expect(bench.get_by_role("alert")).to_contain_text("drop will remove sales for 3.")
        bench.get_by_role("button", name=answer, exact=True).click()
        expect(bench.get_by_role("alert")).to_be_empty()
        expect_counts(counts)

    bench.get_by_label("First key").fill("8")
    bench.get_by_label("Last key").fill(ODD)
    bench.get_by_role("button", name="Run range").click()
    expect_counts("5 missing · 5 fresh")
    expect(bench.locator(".rv-axis").first).to_contain_text(ODD)
