from datetime import datetime
from pathlib import Path

import pytest

import rivers as rs
from rivers import AutomationCondition as When
from rivers.exceptions import AssetDefinitionError

EAGER = When.eager()


def asset(name, function=lambda: 1, when=None, **settings):
    return rs.Asset(function, name=name, automation_condition=when, **settings)


def test_eager_assets_follow_a_file(world, form):
    Path("source.txt").write_text("1")

    @form.single(automation_condition=EAGER)
    def source():
        return int(Path("source.txt").read_text())

    @form.multi("half", "sign", automation_condition=EAGER)
    def parts(source):
        return {"half": 10 // source, "sign": source > 0}

    @form.graph(automation_condition=EAGER)
    def report(sign):
        return rs.Task(lambda sign: str(sign), name="word")(sign)

    world.start([source, parts, report, asset("by_hand", lambda source: 1)])
    assert world.ran() == ["source", "parts", "report/word", "report"]
    assert world.ran() == [] and world.repo.status()["by_hand"].state == "missing"
    assert str(world.daemon.explanations["source"]) == "✕ eager\n  ✕ missing or stale"
    Path("source.txt").write_text("2")
    assert (world.ran(29), world.ran(1)) == ([], ["source", "parts"])
    Path("source.txt").write_text("0")
    assert (world.ran(), world.ran(), world.ran()) == (["source", "parts"], [], [])
    Path("source.txt").write_text("5")
    assert world.ran() == ["source", "parts"] and world.repo.load_node("half") == 2
    assert world.storage.get_runs(1)[0].launched_by == "condition:"


def test_eager_waits_for_an_input_that_nothing_will_make(world):
    world.start(
        [asset("manual"), asset("after", lambda manual, chore: 1, EAGER)],
        [rs.Task(lambda: 1, name="chore")],
    )
    assert world.ran() == []
    assert "✕ its inputs are current, or will be" in str(world.daemon.explanations["after"])
    world.repo.materialize(["manual"])
    assert (world.ran(), world.ran()) == (["chore", "after"], [])


SEEN = []


@pytest.mark.parametrize(
    ("function", "runs"), [(lambda: datetime.now(), 1), (lambda: SEEN.append(1) or 1, 2)]
)
def test_what_never_comes_out_fresh_does_not_run_for_ever(world, function, runs):
    world.start([asset("restless", function, EAGER)])
    assert sum(len(world.ran()) for _ in range(6)) == runs


def test_an_asset_that_can_never_start_fails_once_and_alone(world):
    greedy = asset("greedy", when=EAGER, compute=rs.Compute(cpu=10_000))
    world.start([greedy, asset("modest", when=EAGER)])
    assert [run.status for _ in range(4) for run in world.advance()] == ["Failure"]
    statuses = world.repo.status()
    assert (statuses["greedy"].state, statuses["modest"].state) == ("failed", "fresh")
    assert "could never start" in str(statuses["greedy"].reasons[0])


def test_an_external_asset_on_a_cron_sets_off_its_readers(world):
    handler = rs.PickleIOHandler("feed")
    handler.handle_output(rs.OutputContext("feed"), 1)
    Path("etag").write_text("a")
    feed = rs.Asset.external(
        lambda: rs.Observation(data_version=Path("etag").read_text()),
        name="feed",
        io_handler=handler,
        automation_condition=When.on_cron("0 * * * *"),
    )
    assets = [feed, asset("reader", lambda feed: feed, EAGER)]
    world.start(assets)
    assert (world.ran(), world.ran(), world.ran(3600), world.ran()) == (
        ["feed", "reader"],
        [],
        ["feed"],
        [],
    )
    Path("etag").write_text("b")
    world.start(assets)
    assert (world.ran(), world.ran(3600), world.ran(), world.ran()) == (
        [],
        ["feed"],
        ["reader"],
        [],
    )


def test_on_cron_runs_once_a_tick_even_after_a_failure(world):
    world.start(
        [
            asset("flaky", lambda: 1 / 0, When.on_cron("0 * * * *")),
            asset("once", when=When.on_missing()),
        ]
    )
    assert [world.ran(seconds) for seconds in (30, 3600, 30, 30, 3600)] == [
        ["once"],
        ["flaky"],
        [],
        [],
        ["flaky"],
    ]


def test_conditions_go_by_partition(world):
    days, sites = (
        rs.PartitionsDefinition.daily("2024-01-01"),
        rs.PartitionsDefinition.static_(["n", "s"]),
    )
    world.start(
        [
            asset("day", when=EAGER, partitions_def=days),
            asset("site", partitions_def=sites),
            asset("checked", lambda site: 1, EAGER, partitions_def=sites),
        ]
    )
    assert (world.ran(), world.ran(), world.ran(86400)) == (
        ["day 2024-01-09"],
        [],
        ["day 2024-01-10"],
    )
    world.repo.materialize(["site"], "s")
    assert (world.ran(), world.ran()) == (["checked s"], [])


def test_leaves_and_operators_that_remember(world):
    def build(version="1", value=1):
        conditions = {
            "updated": When.any_deps_updated(),
            "changed": When.any_deps_match(When.data_version_changed()),
            "recoded": When.any_deps_match(When.code_version_changed()),
            "arrived": (~When.any_deps_missing()).newly_true(),
            "between": When.any_deps_updated().since(When.newly_requested())
            & When.cron_tick_passed("0 0 * * *"),
            "twice": When.missing()
            | (When.newly_requested() & When.newly_updated() & When.any_deps_missing()),
        }
        readers = (asset(name, when=when, deps=["source"]) for name, when in conditions.items())
        world.start([asset("source", lambda: value, code_version=version), *readers])

    build()
    assert (world.ran(), world.ran()) == (["twice"], ["twice"])
    world.repo.materialize(["source"])
    assert (world.ran(), world.ran()) == (["updated", "changed", "arrived"], [])
    world.repo.materialize(["source"])
    assert world.ran() == ["updated"]
    build("2")
    assert (world.ran(), world.ran(86400), world.ran(86400)) == (["recoded"], ["between"], [])


def test_conditions_can_be_switched_off(world):
    world.start([asset("eager", when=EAGER)])
    world.daemon.switch("conditions", False)
    assert world.ran() == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: When.on_cron("often"),
        lambda: EAGER and EAGER,
        lambda: EAGER & When.missing,
        lambda: asset("a", when=When.eager),
    ],
)
def test_mistakes(make):
    with pytest.raises(AssetDefinitionError):
        make()


@pytest.mark.parametrize("first", ["bad", None])
def test_mending_a_file_revives_what_failed_on_it(world, first):
    if first:
        Path("number.txt").write_text(first)
    world.start([asset("number", lambda: int(Path("number.txt").read_text()), EAGER)])
    assert (world.ran(), world.ran()) == (["number"], [])
    Path("number.txt").write_text("33")
    assert (world.ran(), world.ran(), world.repo.load_node("number")) == (["number"], [], 33)


def test_a_task_that_fails_is_not_carried_along_for_ever(world):
    world.start([asset("after", lambda chore: 1, EAGER)], [rs.Task(lambda: 1 / 0, name="chore")])
    assert (world.ran(), world.advance(), world.advance()) == (["chore"], [], [])


def test_a_condition_looks_through_a_task_to_its_inputs(world):
    chore = rs.Task(lambda manual: 1, name="chore")
    world.start([asset("manual"), asset("after", lambda chore: 1, EAGER)], [chore])
    assert world.advance() == []
    world.repo.materialize(["manual"])
    assert (world.ran(), world.advance()) == (["chore", "after"], [])


def test_on_cron_runs_the_inside_of_a_graph_asset_again(world):
    fetch = rs.Task(lambda: 1, name="fetch")
    hourly = When.on_cron("0 * * * *")
    world.start([rs.Asset.from_graph(name="feed", automation_condition=hourly)(lambda: fetch())])
    world.advance()
    assert [world.ran(3600), world.ran(3600)] == [["feed/fetch", "feed"]] * 2


def test_on_cron_takes_each_window_once_and_after_its_tick(world):
    days = rs.PartitionsDefinition.daily("2024-01-01")
    world.start([asset("day", when=When.on_cron("0 6 * * *"), partitions_def=days)])
    world.advance()
    rounds = [world.ran(6 * 3600) for _ in range(8)]
    assert rounds == [[], [], ["day 2024-01-10"], [], [], [], ["day 2024-01-11"], []]


def test_one_update_of_an_input_is_followed_once(world):
    follower = asset("follower", lambda leader: 1, When.any_deps_updated() & ~When.in_flight())
    world.start([asset("leader", when=When.on_cron("0 * * * *")), follower])
    world.advance()
    assert (world.ran(3600), world.ran(), world.ran()) == (["leader", "follower"], [], [])
