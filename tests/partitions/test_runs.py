"""Partitioned assets of every kind, in both forms, on every executor."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.signals import calls, count_call, wait_until

import rivers as rs
from rivers import PartitionKey as Key
from rivers import PartitionMapping as Mapping
from rivers import PartitionsDefinition as Parts
from rivers.exceptions import (
    AssetOutputValidationError,
    ExecutionError,
    PartitionValidationError,
    StorageError,
)

ABC = Parts.static_(["a", "b", "c"])
DAYS = Parts.daily("2024-01-01", "2024-01-05")
HANDLERS = {
    "store": lambda: None,
    "memory": rs.InMemoryIOHandler,
    "pickle": lambda: rs.PickleIOHandler("kept"),
}


@pytest.fixture(params=HANDLERS)
def handler(request):
    return HANDLERS[request.param]()


def ran(repo, **options):
    """The steps that a run of what is stale carries out."""
    run_id = repo.materialize(only_stale=True, **options).run_id
    started = (e for e in repo.storage.get_events_for_run(run_id) if e.event_type == "StepStart")
    return sorted(f"{e.asset_key} {e.partition_key or ''}".strip() for e in started)


def test_each_key_has_its_own_value_inside_the_store(repository, handler, tmp_path):
    victim = tmp_path / "mine.pkl"
    victim.write_text("mine")
    keys = [
        "0.1",
        "0.2",
        "a/b",
        "A",
        "a",
        "it's",
        str(victim.with_suffix("")),
        "../../up",
        "x@y",
        "é" * 200,
    ]
    echo = rs.Asset(
        lambda ctx: ctx.partition_key,
        name="echo",
        partitions_def=Parts.static_(keys),
        io_handler=handler,
    )
    repo = repository(echo)
    assert repo.backfill().completed == len(keys)
    assert [repo.load_node(echo, partition_key=key) for key in keys] == keys
    assert {str(key) for key in repo.storage.get_materialized_partitions("echo")} == set(keys)
    assert victim.read_text() == "mine" and {path.name for path in tmp_path.iterdir()} <= {
        "kept",
        "mine.pkl",
    }


def test_all_four_kinds_and_tasks(repository, form):
    heard, feed_handler = [], rs.PickleIOHandler("feed")
    for key in "abc":
        feed_handler.handle_output(
            rs.OutputContext("feed", partition=rs.PartitionContext([key], ABC)), key * 2
        )
    hook = rs.Hook.success(
        lambda context: heard.append((str(context.partition.key), context.output))
    )

    @form.external(io_handler=feed_handler, partitions_def=ABC)
    def feed(ctx):
        return rs.Observation(data_version=ctx.partition_key)

    @form.multi("upper", "size", partitions_def="letters")
    def both(feed):
        return {"upper": feed.upper(), "size": len(feed)}

    @rs.Task
    def letters(upper):
        return list(upper)

    @rs.Task
    def tag(ctx, letter):
        return letter + ctx.partition_key

    @form.graph(partitions_def=ABC, hooks=[hook])
    def tagged(upper):
        return letters(upper).map(tag).collect()

    chore = rs.Task(lambda size: size + 1, name="chore", partitions_def=ABC)

    @form.single(deps=[rs.AssetDef.input("tagged", Mapping.all_partitions())])
    def everything(tagged):
        return tagged

    repo = repository(
        feed, both, tagged, everything, tasks=[chore], partition_defs={"letters": ABC}
    )
    repo.materialize(only_stale=True)
    assert repo.load_node("everything") == {key: [key.upper() + key] * 2 for key in "abc"}
    assert repo.load_node("chore", partition_key="b") == 3 and ("c", ["Cc", "Cc"]) in heard
    assert ran(repo) == ["feed a", "feed b", "feed c"]
    assert repo.status()["tagged"].partitions == dict.fromkeys("abc", "fresh")


def test_a_job_takes_one_key(repository, form):
    @form.single(partitions_def=DAYS)
    def day(ctx):
        return ctx.has_partition_key, ctx.partition.key.key, ctx.partition_time_window

    repo = repository(day, jobs=[rs.Job("daily", [day])])
    result = repo.get_job("daily").execute(Key.single("2024-01-02"), [("rivers/priority", "5")])
    assert repo.load_node(day, partition_key="2024-01-02") == (
        True,
        ["2024-01-02"],
        (datetime(2024, 1, 2), datetime(2024, 1, 3)),
    )
    record = repo.storage.get_run(result.run_id)
    assert (record.partition_key, record.priority, result.materialized_assets) == (
        Key.single("2024-01-02"),
        5,
        ["day"],
    )
    made = repo.storage.get_latest_materialization("day", "2024-01-02")
    assert (made.partition_key, made.asset_key) == (record.partition_key, "day")
    assert repo.storage.get_latest_materialization("day", "2024-01-01") is None
    assert repo.storage.get_asset_record("day").last_run_id == result.run_id
    assert [e.event_type for e in repo.storage.get_events_for_asset("day")] == [
        "StepSuccess",
        "Materialization",
        "StepStart",
    ]
    for key, words in (
        (None, "day is partitioned"),
        ("2024-01-05", "from '2024-01-01' to '2024-01-04'"),
    ):
        with pytest.raises(ExecutionError, match=words):
            repo.get_job("daily").execute(key)


def test_keys_that_do_not_belong(repository):
    plain, letters, days = (
        rs.Asset(lambda: 1, name=n, partitions_def=d)
        for n, d in (("plain", None), ("letters", ABC), ("days", DAYS))
    )
    with pytest.raises(ExecutionError, match="Nothing in the selection has partitions"):
        repository(plain).materialize(partition_key="a")
    with pytest.raises(PartitionValidationError, match="no partition key in common"):
        repository(letters, days, jobs=[rs.Job("mixed", [letters, days])]).validate()
    rollup = rs.Asset(
        lambda letters: 1,
        name="rollup",
        deps=[rs.AssetDef.input("letters", Mapping.all_partitions())],
    )
    with pytest.raises(ExecutionError, match="'letters@b' has no value"):
        repository(letters, rollup).materialize(partition_key="a")


def test_an_edit_makes_all_keys_stale_and_new_data_only_its_own(repository):
    for key in "abc":
        Path(f"{key}.txt").write_text(key)
    first = rs.Asset(
        lambda ctx: Path(f"{ctx.partition_key}.txt").read_text(), name="first", partitions_def=ABC
    )
    last = rs.Asset(lambda middle: middle + "!", name="last", partitions_def=ABC)
    storage = rs.Storage.memory()

    def build(middle):
        repo = repository(first, rs.Asset(middle, name="middle", partitions_def=ABC), last)
        repo.resolve(storage)
        return repo

    assert len(ran(build(lambda first: first))) == 9
    repo = build(lambda first: first * 2)
    assert [set(status.partitions.values()) for status in repo.status().values()] == [
        {"fresh"},
        {"stale"},
        {"stale"},
    ]
    assert len(ran(repo)) == 6
    Path("b.txt").write_text("B")
    assert str(repo.status()["first"].reasons[0]) == "stale for `b`: the file `b.txt` changed"
    assert ran(repo) == ["first b", "last b", "middle b"]
    assert repo.load_node(last) == {"a": "aa!", "b": "BB!", "c": "cc!"}
    assert repo.materialize(only_stale=True).cached_assets == ["first", "middle", "last"]


def test_a_batch_gives_a_dict_by_key_or_one_value(repository, handler):
    def apart(ctx) -> str:
        return {str(key): str(key) * 2 for key in ctx.partition.keys}

    assets = [
        rs.Asset(apart, partitions_def=ABC, io_handler=handler),
        rs.Asset(
            lambda apart: "".join(apart.values()),
            name="joined",
            partitions_def=ABC,
            io_handler=handler,
        ),
        rs.Asset(lambda joined: joined.upper(), name="loud", partitions_def=ABC),
    ]
    repo, batch = repository(*assets), Key.single(["a", "b"])
    repo.materialize(partition_key=batch)
    assert (
        repo.load_node("apart", partition_key="b"),
        repo.load_node("loud", partition_key=batch),
    ) == ("bb", "AABB")
    with pytest.raises(StorageError, match="joined: 'a' was made in a batch of 2"):
        repo.load_node("joined", partition_key="a")
    assert repo.status()["loud"].partitions == {"a": "fresh", "b": "fresh", "c": "missing"}


def test_a_batch_must_give_every_key(repository):
    repo = repository(rs.Asset(lambda: {"a": 1, "z": 2}, name="short", partitions_def=ABC))
    with pytest.raises(AssetOutputValidationError, match="lacks 'b'"):
        repo.materialize(partition_key=Key.single(["a", "b"]))


@pytest.mark.parametrize("strategy", [None, rs.BackfillStrategy.multi_run()])
def test_keys_that_build_on_earlier_keys_run_in_order(repository, form, handler, strategy):
    @form.single(
        partitions_def=DAYS,
        io_handler=handler,
        deps=[rs.AssetDef.input("self", Mapping.time_window(-1))],
    )
    def total(ctx, self):
        return (self.get_inner() or 0) + int(ctx.partition_key[-1])

    repo = repository(total)
    assert repo.backfill(partition_keys=["2024-01-03"]).failed == 1
    keys = [str(key) for key in reversed(DAYS.get_partition_keys())]
    assert repo.backfill(partition_keys=keys, strategy=strategy, max_concurrency=1).completed == 4
    assert list(repo.load_node(total).values()) == [1, 3, 6, 10]
    assert ran(repo) == []


def test_dynamic_keys(repository):
    sites = Parts.multi({"site": Parts.dynamic("sites"), "letter": Parts.static_(["a"])})
    repo = repository(
        rs.Asset(lambda ctx: ctx.partition.key.keys, name="visit", partitions_def=sites)
    )
    storage = repo.storage
    assert ran(repo) == []
    with pytest.raises(ExecutionError, match="site has no 'north'"):
        repo.materialize(partition_key={"site": "north", "letter": "a"})
    storage.add_dynamic_partitions("sites", ["south", "north", "south"])
    assert ran(repo) == ["visit letter=a|site=north", "visit letter=a|site=south"]
    storage.delete_dynamic_partition("sites", "south")
    assert (
        storage.get_dynamic_partitions("sites"),
        storage.has_dynamic_partition("sites", "south"),
    ) == (["north"], False)
    assert repo.load_node("visit") == {"letter=a|site=north": {"letter": ["a"], "site": ["north"]}}
    assert sites.get_partition_keys(storage) == [Key.multi({"site": "north", "letter": "a"})]


def test_outputs_with_different_keys(repository, form):
    outputs = (
        rs.AssetDef("every", partitions_def=ABC),
        rs.AssetDef("few", partitions_def=Parts.static_(["a"])),
    )

    @form.multi(*outputs)
    def both(ctx):
        return dict.fromkeys(ctx.output_selection, ctx.output_selection)

    repo = repository(both)
    assert len(ran(repo)) == 3 and ran(repo) == []
    assert repo.load_node("every") == {"a": ["every", "few"], "b": ["every"], "c": ["every"]}


def test_a_result_turns_stale_when_its_window_closes():
    start = datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(seconds=3596)
    hours = Parts.time_window(start, interval_seconds=3600, end=start + timedelta(hours=1))
    repo = rs.CodeRepository(
        [rs.Asset(lambda: 1, name="hour", partitions_def=hours)],
        default_executor=rs.Executor.in_process(),
    )
    assert ran(repo) == []
    repo.materialize(partition_key=start.isoformat())
    assert repo.status()["hour"].state == "fresh"
    wait_until(lambda: repo.status()["hour"].state == "stale")
    assert "made before its window closed" in str(repo.status()["hour"].reasons[0])
    assert len(ran(repo)) == 1 and ran(repo) == []


def test_a_snapshot_of_a_closed_window_does_not_run_again(repository):
    clock = rs.Asset(
        lambda: count_call("clock") and datetime.now(), name="clock", partitions_def=DAYS
    )
    repo = repository(clock)
    assert (len(ran(repo)), ran(repo), calls("clock")) == (4, [], 4)
    assert repo.status()["clock"].state == "snapshot"


def test_a_run_with_no_key_says_when_there_are_too_many(repository):
    hours = rs.Asset(
        lambda: 1, name="hours", partitions_def=Parts.hourly("2010-01-01", "2020-01-01")
    )
    rollup = rs.Asset(
        lambda hours: 1, name="rollup", deps=[rs.AssetDef.input("hours", Mapping.all_partitions())]
    )
    for selection in (None, ["rollup"]):
        with pytest.raises(ExecutionError, match=r"hours has 87,648 partitions.*--from"):
            repository(hours, rollup).materialize(selection, only_stale=True, include_upstream=True)


def test_one_value_for_a_batch_goes_stale_as_a_whole(repository, handler):
    for key in "abc":
        Path(key).write_text(key)
    source = rs.Asset(
        lambda ctx: Path(ctx.partition_key).read_text(), name="source", partitions_def=ABC
    )
    together = rs.BackfillStrategy.single_run()
    joined = rs.Asset(
        lambda source: "".join(source.values()),
        name="joined",
        partitions_def=ABC,
        backfill_strategy=together,
        io_handler=handler,
    )
    repo = repository(source, joined)
    assert (len(ran(repo)), ran(repo)) == (4, [])
    Path("b").write_text("B")
    assert ran(repo) == ["joined", "source b"] and repo.load_node(joined) == "aBc"


def test_a_run_for_an_empty_list_of_keys_is_refused():
    asset = rs.Asset(lambda: 1, name="a", partitions_def=rs.PartitionsDefinition.static_(["x"]))
    with pytest.raises(rs.exceptions.ExecutionError, match="names no partition"):
        rs.CodeRepository([asset]).materialize(partition_key=[])
