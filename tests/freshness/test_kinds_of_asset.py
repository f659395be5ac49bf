from pathlib import Path

import pytest


def started(cells):
    storage = cells.repo.storage
    events = storage.get_events_for_run(storage.get_runs()[0].run_id)
    return {event.asset_key for event in events if event.event_type == "StepStart"}


def test_each_output_of_a_multi_asset_cuts_off_by_itself(cells):
    cells("""
        N = 1
        class Pair(rs.MultiAsset):
            same, moving = rs.AssetDef(), rs.AssetDef()
            materialize = classmethod(lambda cls: {"same": 0, "moving": N})
        left = rs.Asset(lambda same: same, name="left")
        right = rs.Asset(lambda moving: moving, name="right")
    """)
    assert (cells.update("left"), cells.update("right")) == ({"same", "left"}, {"moving", "right"})
    assert cells.update() == set()
    cells("N = 2")
    assert cells.update() == {"same", "moving", "right"}


def test_only_the_inner_steps_and_instances_that_are_affected_run(cells):
    cells("""
        ITEMS, OFFSET = {"a": 1, "b": 2}, 0
        items = rs.Task(lambda: [rs.DynamicOutput(*item) for item in ITEMS.items()], "items")
        double = rs.Task(lambda n: 2 * n, "double")
        add = rs.Task(lambda ns: sum(ns) + OFFSET, "add")
        total = rs.Asset.from_graph(lambda: add(items().map(double).collect()), name="total")
    """)
    assert (cells.update(), cells.update(), cells.state("total")) == ({"total"}, set(), "fresh")
    cells("ITEMS |= {'b': 5, 'c': 7}")
    cells.update()
    assert started(cells) == {
        "total",
        *(f"total/{s}" for s in ("items", "double", "double[b]", "double[c]", "add")),
    }
    cells("double = rs.Task(lambda n: 3 * n, 'double')")
    assert cells.repo.status(["total/double"])["total/double"].state == "stale"
    cells("double = rs.Task(lambda n: 2 * n, 'double')\nOFFSET = 100")
    assert (cells.state("total"), cells.why("total")) == ("stale", "`OFFSET`: 0 → 100")
    cells.update()
    assert (started(cells), cells.load("total")) == ({"total/add", "total"}, 126)


def test_rewiring_a_graph_asset_is_a_change(cells):
    cells("one, two = rs.Asset(lambda: 1, name='one'), rs.Asset(lambda: 2, name='two')")
    cells("minus = rs.Task(lambda a, b, c: a - b + c, 'minus')")
    for call, expected in (("one, two, 0", -1), ("two, one, 0", 1), ("two, one, 5", 6)):
        cells(f"graph = rs.Asset.from_graph(lambda one, two: minus({call}), name='graph')")
        cells.update()
        assert cells.load("graph") == expected


EXTERNAL = """
    class Text(rs.BaseIOHandler):
        def handle_output(self, context, obj): raise NotImplementedError
        def load_input(self, context): return Path("feed.txt").read_text()
    class Feed(rs.ExternalAsset):
        io_handler = Text()
        {}
    reader = rs.Asset(lambda feed: feed, name="reader")
"""


def test_an_external_asset_is_observed_first(cells):
    Path("feed.txt").write_text("one")
    observe = "observe = classmethod(lambda cls: rs.Observation(data_version=Path('feed.txt').read_text()))"
    cells(EXTERNAL.format(observe))
    assert (cells.update("reader"), cells.update("reader")) == ({"feed", "reader"}, {"feed"})
    Path("feed.txt").write_text("two")
    cells.repo.materialize(["reader"], only_stale=True)
    assert cells.load("reader") == "two"


@pytest.mark.parametrize("observe", ["", "observe = classmethod(lambda cls: None)"])
def test_without_a_data_version_its_consumers_run_again(cells, observe):
    Path("feed.txt").write_text("one")
    cells(EXTERNAL.format(observe))
    assert cells.update() == cells.update() == {"feed", "reader"}
    assert (cells.state("feed"), cells.update("reader")) == ("snapshot", set())


def test_a_handler_keeps_only_the_latest_value(cells):
    cells("N = 1\nkept = rs.Asset(lambda: N, name='kept', io_handler=rs.PickleIOHandler('out'))")
    cells("reader = rs.Asset(lambda kept: kept, name='reader')")
    assert (cells.update(), cells.update()) == ({"kept", "reader"}, set())
    cells("N = 2")
    cells.update()
    cells("N = 1")
    assert (cells.update(), cells.load("kept"), cells.load("reader")) == ({"kept"}, 1, 1)
    Path("out/kept.pkl").unlink()
    assert cells.update() == {"kept"}
    cells("kept = rs.Asset(lambda: N, name='kept', io_handler=rs.PickleIOHandler('elsewhere'))")
    assert cells.why("kept") == "the io_handler of `kept` changed"


def test_a_new_memory_handler_is_empty(cells):
    source = "kept = rs.Asset(lambda: 1, name='kept', io_handler=rs.InMemoryIOHandler())"
    cells(source)
    assert (cells.update(), cells.update()) == ({"kept"}, set())
    cells(source)
    assert cells.update() == {"kept"}


def test_a_failure_stands_until_something_changes_or_a_run_succeeds(cells):
    cells("N = 1\nratio = rs.Asset(lambda: 1 / N, name='ratio')")
    assert cells.state("ratio") == "missing"
    cells.update()
    cells("N = 0")
    cells.update(raise_on_error=False)
    assert (cells.state("ratio"), cells.why("ratio")) == (
        "failed",
        "ZeroDivisionError: division by zero",
    )
    cells("N = 1")
    assert (cells.state("ratio"), cells.update()) == ("fresh", set())


def test_plain_materialize_always_runs_and_its_results_count(cells):
    cells("one = rs.Asset(lambda: 1, name='one')")
    assert [cells.repo.materialize().materialized_assets for _ in range(2)] == [["one"]] * 2
    assert cells.update() == set()


def test_a_teardown_from_a_cell_has_its_globals_in_every_process(cells):
    cells("""
        LOG = os.path.abspath("resource.log")
        def note(word):
            with open(LOG, "a") as log:
                log.write(word)
        class Db(rs.Resource):
            def setup(self): note("+")
            def teardown(self): note("-")
        RESOURCES = {"db": Db()}
        user = rs.Asset(lambda db: 1, name="user")
    """)
    with cells.repo as repo:
        repo.materialize()
    assert Path("resource.log").read_text() in ("+-", "++--")
