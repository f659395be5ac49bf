import pytest


def asset(name, body="1", inputs="", base="rs.Asset"):
    return f"class {name}({base}):\n    @classmethod\n    def materialize(cls, {inputs}): return {body}\n"


def names(kernel):
    return set(kernel.states())


def test_loading_late_picks_up_what_is_there_and_reloading_is_harmless(start_kernel, tmp_path):
    kernel = start_kernel("import rivers as rs\n" + asset("Early"))
    assert "added early" in kernel.run("%load_ext rivers").text
    assert not (tmp_path / ".rivers").exists()
    kernel.run("%rivers config workers=1\n%load_ext rivers_jupyter\n%reload_ext rivers_jupyter")
    assert kernel.run(asset("Late")).text == "rivers · added late"
    assert kernel.ran() == {"early", "late"}
    assert "workers        1" in kernel.run("%rivers config").text
    assert kernel.run("unrelated = 1").text == ""


def test_bases_private_and_imported_classes_are_not_assets(kernel, tmp_path):
    (tmp_path / "shelf.py").write_text(
        "import rivers as rs\n" + asset("Imported") + "other = rs.Asset(lambda: 2, name='other')"
    )
    kernel.run(
        "from shelf import Imported, other\nclass NoVerb(rs.Asset): pass\nlater = rs.Asset(group='g')"
    )
    kernel.run(asset("_Private") + asset("Base") + "class Child(Base): pass\nalias = Child")
    kernel.run("class Feed(rs.ExternalAsset):\n    io_handler = rs.InMemoryIOHandler()")
    assert names(kernel) == {"child", "feed"}
    kernel.run(asset("Reader", inputs="base"))
    assert names(kernel) == {"child", "feed", "reader", "base"}
    kernel.run("del Reader, Feed\n%rivers register Imported _Private Base")
    assert names(kernel) == {"child", "imported", "_private", "base"}
    kernel.run("import shelf\n%rivers register shelf\n%rivers unregister child _Private")
    kernel.run("class Child(Base): pass")
    assert names(kernel) == {"imported", "other", "base"}


def test_lists_and_repositories_come_in_by_name(kernel):
    kernel.run("""
        made = [rs.Asset(lambda n=n: n, name=f"n{n}") for n in range(2)]
        repo = rs.CodeRepository([rs.Asset(lambda db: db, name="uses")], resources={"db": 5})
        %rivers register made repo
    """)
    assert kernel.ran() == {"n0", "n1", "uses"}
    kernel.run("made.pop()\n%rivers unregister repo")
    assert names(kernel) == {"n0"}
    assert "Did you mean 'made'" in kernel.fail("%rivers register mad").traceback
    kernel.run("%rivers config auto_register=false\n" + asset("Ignored"))
    assert names(kernel) == {"n0"}


def test_a_rename_a_del_and_a_deleted_cell_leave_no_ghosts(kernel):
    kernel.run(asset("Old") + "leftover = Old", cell_id="one")
    kernel.run(asset("Doomed"), cell_id="two")
    kernel.run(asset("Moved") + asset("Deleted"), cell_id="three")
    assert kernel.run(asset("New"), cell_id="one").text == "rivers · added new · removed old"
    kernel.run(asset("Moved"), cell_id="four")
    kernel.run("del Deleted", deleted=["two", "three"])
    assert names(kernel) == {"new", "moved"}
    kernel.fail("1 / 0\n" + asset("New"), cell_id="one")
    assert names(kernel) == {"new", "moved"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Bad(rs.Asset):\n    def materialize(self): return 1", "Put @classmethod above it"),
        (
            "class Bad(rs.Asset):\n    @classmethod\n    def materialise(cls): return 1",
            "Rename 'materialise'",
        ),
        (asset("Bad") + asset("Other") + "    name = 'bad'", "Bad and Other are both named 'bad'"),
    ],
)
def test_a_malformed_definition_is_reported_under_its_own_cell(kernel, source, message):
    kernel.run(asset("Good"))
    assert message in kernel.run(source).text
    assert kernel.run(asset("Unrelated")).text == "rivers · added unrelated"
    assert message in kernel.fail("%rivers run bad").traceback
    assert kernel.ran("good") == {"good"}


def test_a_missing_input_and_a_cycle_matter_only_to_runs_that_need_them(kernel):
    cell = kernel.run(
        asset("Flights")
        + asset("Late", inputs="fligths")
        + asset("A", inputs="b")
        + asset("B", inputs="a")
    )
    assert cell.text == "rivers · added flights, late, a, b"
    assert kernel.ran("Flights") == {"flights"}
    assert kernel.states() == {
        "flights": "fresh",
        "late": "missing",
        "a": "missing",
        "b": "missing",
    }
    assert "a (broken) ← b" in kernel.run("%rivers graph").text
    for selection, message in (
        ("late", "Did you mean 'flights'?"),
        ("a", "a → b → a. Remove one"),
        ("fligts", "Did you mean 'flights'?"),
    ):
        traceback = kernel.fail(f"%rivers run {selection}").traceback
        assert message in traceback and len(traceback.splitlines()) == 1


def test_assets_follow_a_redefined_base_or_hook_but_keep_their_handler(kernel):
    hook = "@rs.Hook.success\ndef tell(context): print('{} hook')\n"
    kernel.run(hook.format("old") + asset("Base", "'old'") + "store = rs.InMemoryIOHandler()")
    kernel.run(
        "class _Middle(Base): pass\nclass Child(_Middle):\n    hooks = [tell]\n    io_handler = store"
    )
    kernel.ran()
    assert (
        kernel.run(asset("Base", "'new'")).text
        == "rivers · following the new Base: child · now stale: child"
    )
    assert kernel.run(hook.format("new")).text == "rivers · following the new tell: child"
    assert (
        kernel.run("store = rs.InMemoryIOHandler()").text
        == "rivers · still on the earlier store: child"
    )
    assert "[tell] new hook" in kernel.run("%rivers run").text
    assert kernel.load("child") == "new"


def test_a_cell_that_makes_results_stale_says_so_once(kernel):
    kernel.run(
        "LATE = 15\nDAYS = [1]\n" + asset("Rate", "LATE") + asset("Chart", "rate, DAYS", "rate")
    )
    kernel.ran()
    assert kernel.run("DAYS.append(2)").text == "rivers · now stale: chart"
    assert kernel.run("LATE = 60").text == "rivers · now stale: rate"
    assert kernel.run("LATE = 61").text == ""
    assert kernel.run("%rivers why chart").text.endswith("rate is stale\n  `LATE`: 15 → 61")


def test_loading_a_decorated_asset_into_its_own_name_keeps_it(kernel):
    kernel.run("@rs.Asset\ndef orders(): return [1]\n@rs.Asset\ndef total(): return sum(orders)")
    assert "add a parameter of that name" in kernel.fail("%rivers run").traceback
    assert "removed" not in kernel.run("orders = %rivers load orders").text
    kernel.run("orders = orders * 2")
    assert "orders" in names(kernel)
    assert "removed orders" in kernel.run("del orders").text


def test_a_resource_that_is_down_stops_only_its_own_steps(kernel):
    kernel.run("""
        class Database(rs.Resource):
            def setup(self): raise ConnectionError("down")
        RESOURCES = {"db": Database()}
        plain, needy = rs.Asset(lambda: 1, name="plain"), rs.Asset(lambda db: 1, name="needy")
        %rivers config resources=RESOURCES
    """)
    assert "in Database.setup" in kernel.fail("%rivers run").traceback
    assert kernel.load("plain") == 1


def test_an_asset_that_cannot_run_is_counted_as_broken(kernel):
    kernel.run("whole = rs.Asset(lambda: 1, name='whole')")
    kernel.run("lacking = rs.Asset(lambda nowhere: 1, name='lacking')")
    assert "1 broken · 1 missing" in kernel.run("%rivers status").html
