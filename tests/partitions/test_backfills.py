import os

import pydantic
import pytest
from support.signals import calls, count_call, signal, wait_for, wait_until, was_signalled

import rivers as rs
from rivers import BackfillStrategy as Strategy
from rivers import PartitionsDefinition as Parts
from rivers.exceptions import ConfigurationError, ExecutionError, PartitionValidationError

DAYS = Parts.daily("2024-01-01", "2024-01-07")
GRID = Parts.multi(
    {"day": Parts.daily("2024-01-01", "2024-01-04"), "site": Parts.static_(["n", "s"])}
)


def keys_in(ctx):
    return {str(key): len(ctx.partition.keys) for key in ctx.partition.keys}


def test_two_days_fail_and_after_a_restart_just_those_run(repository):
    def load(ctx):
        count_call("load")
        assert os.access("fixed", os.F_OK) or ctx.partition_key[-1] not in "25", "no data"
        return ctx.run_id

    def build():
        repo = repository(
            rs.Asset(load, partitions_def=DAYS),
            rs.Asset(lambda load: 1, name="use", partitions_def=DAYS),
        )
        repo.resolve(rs.Storage.embedded("store"))
        return repo

    repo = build()
    first = repo.backfill(tags=[("why", "test")])
    assert (first.status, first.num_partitions, first.num_runs, first.completed, first.failed) == (
        "CompletedFailed",
        6,
        6,
        4,
        2,
    )
    runs = [repo.storage.get_run(run_id) for run_id in first.run_ids]
    assert [run.status for run in runs] == [
        "Success",
        "Failure",
        "Success",
        "Success",
        "Failure",
        "Success",
    ]
    assert (runs[0].partition_key, runs[0].priority, runs[0].tags) == (
        first.partition_keys[0],
        -10,
        [("why", "test")],
    )
    assert runs[0].launched_by == f"backfill:{first.backfill_id}"
    assert {run.run_id for run in repo.storage.get_runs()} == set(first.run_ids)
    assert repo.load_node("load", partition_key="2024-01-01") == first.run_ids[0]
    told = [(e.event_type, e.asset_key) for e in repo.storage.get_events_for_run(first.run_ids[1])]
    assert told == [("StepStart", "load"), ("StepFailure", "load"), ("StepSkipped", "use")]
    repo.storage.close()

    open("fixed", "w").close()  # noqa: PTH123
    repo = build()
    assert repo.get_backfill(first.backfill_id).failed_partitions == 2
    plan = repo.backfill(only_stale=True, dry_run=True)
    assert (plan.is_dry_run, plan.run_ids, calls("load"), len(repo.storage.get_runs())) == (
        True,
        [],
        6,
        6,
    )
    second = repo.backfill(only_stale=True)
    assert [str(key) for key in second.partition_keys] == ["2024-01-02", "2024-01-05"]
    assert (second.status, second.partition_keys, calls("load")) == (
        "CompletedSuccess",
        plan.partition_keys,
        8,
    )
    assert repo.rerun_backfill(first.backfill_id).completed == 6 and calls("load") == 14


@pytest.mark.parametrize(
    ("strategy", "runs", "size"),
    [(Strategy.single_run(), 1, 6), (Strategy.per_dimension(["site"], ["day"]), 2, 3)],
)
def test_strategies(repository, strategy, runs, size):
    for own, given in ((strategy, None), (None, strategy)):
        repo = repository(
            rs.Asset(keys_in, name="sizes", partitions_def=GRID, backfill_strategy=own)
        )
        result = repo.backfill(strategy=given)
        assert (result.num_runs, result.completed, set(repo.load_node("sizes").values())) == (
            runs,
            6,
            {size},
        )
        assert repo.rerun_backfill(result.backfill_id).num_runs == runs
        assert repo.backfill(only_stale=True).num_partitions == 0


def test_a_batch_keeps_the_keys_that_it_did_not_mark_as_failed(repository):
    def flaky(ctx):
        print(*(f"{moment:%d}" for moment in ctx.partition_time_window))
        if count_call("flaky") == 1:
            for key in ("2024-01-02", "2024-01-03", "2024-01-05"):
                ctx.mark_partition_failed(key, "no data")
        return keys_in(ctx)

    repo = repository(rs.Asset(flaky, partitions_def=DAYS, backfill_strategy=Strategy.single_run()))
    result = repo.backfill()
    assert (result.completed, result.failed, result.num_runs) == (3, 3, 1)
    assert str(repo.status()["flaky"].reasons[0]) == "failed for `2024-01-02` and 2 more: no data"
    (run_id,) = repo.backfill(only_stale=True).run_ids
    assert sorted(logs.stdout for logs in repo.storage.get_run_logs(run_id)) == [
        "02 04\n",
        "05 06\n",
    ]
    assert list(repo.load_node("flaky").values()) == [6, 2, 2, 6, 1, 6]


def test_one_run_at_a_time_and_a_stop_on_failure(repository):
    first = rs.Asset(
        lambda ctx: 1 / (ctx.partition_key != "2024-01-03"), name="first", partitions_def=DAYS
    )
    repo = repository(first, rs.Asset(lambda first: 1, name="second", partitions_def=DAYS))
    result = repo.backfill(failure_policy="stop_on_failure", max_concurrency=1)
    assert (result.status, result.completed, result.failed, result.canceled) == (
        "CompletedFailed",
        2,
        1,
        3,
    )
    runs = [repo.storage.get_run(run_id) for run_id in result.run_ids[:3]]
    assert runs[0].end_time <= runs[1].start_time and runs[1].end_time <= runs[2].start_time


def test_a_backfill_in_the_background_can_be_canceled(repository):
    def slow(ctx):
        if ctx.partition_key == "2024-01-02":
            signal("started")
            wait_for("finish")
        return 1

    repo = repository(rs.Asset(slow, partitions_def=DAYS))
    result = repo.backfill(block=False, max_concurrency=1)
    assert result.status == "InProgress"
    wait_until(lambda: was_signalled("started"))
    repo.cancel_backfill(result.backfill_id)
    wait_until(lambda: repo.get_backfill(result.backfill_id).canceled_partitions)
    signal("finish")
    wait_until(lambda: repo.get_backfill(result.backfill_id).status == "Canceled")
    record = repo.get_backfill(result.backfill_id)
    assert (
        record.completed_partitions in (1, 2)
        and record.completed_partitions + record.canceled_partitions == 6
    )


class Login(pydantic.BaseModel):
    password: str = ""


def test_config_reaches_each_run_and_never_the_history(repository):
    def login(ctx: rs.AssetExecutionContext[Login]):
        return len(ctx.config.password)

    repo, other = (repository(rs.Asset(login, partitions_def=DAYS)) for _ in "ab")
    result = repo.backfill(config={"login": {"password": "opensesame"}})
    repo.rerun_backfill(result.backfill_id)
    assert set(repo.load_node("login").values()) == {10}
    assert "opensesame" not in str(repo.storage.store.database.rows("SELECT * FROM runs"))
    other.resolve(repo.storage)
    with pytest.raises(ConfigurationError, match="Give it again"):
        other.rerun_backfill(result.backfill_id)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"failure_policy": "stop"}, ConfigurationError, "stop_on_failure"),
        ({"max_concurrency": 0}, ConfigurationError, "1 or more"),
        ({"partition_keys": ["2025-01-01"]}, ExecutionError, "days: '2025-01-01' is not one"),
        (
            {"partition_range": rs.PartitionKeyRange.single("2024-01-03", "2024-01-01")},
            ExecutionError,
            "Swap",
        ),
        (
            {"strategy": Strategy.per_dimension(["a"], ["b"])},
            PartitionValidationError,
            "not its dimensions",
        ),
        ({"selection": ["plain"]}, ExecutionError, "Nothing in the selection has partitions"),
    ],
)
def test_bad_requests(repository, options, error, words):
    repo = repository(
        rs.Asset(lambda: 1, name="days", partitions_def=DAYS), rs.Asset(lambda: 1, name="plain")
    )
    with pytest.raises(error, match=words):
        repo.backfill(**options)
    assert repo.storage.get_runs() == []


def test_assets_with_different_keys_each_take_their_own(repository):
    late = Parts.daily("2024-01-05", "2024-01-07")
    repo = repository(
        *(rs.Asset(lambda: 1, name=n, partitions_def=d) for n, d in (("all", DAYS), ("late", late)))
    )
    result = repo.backfill(partition_range=rs.PartitionKeyRange.single("2024-01-04", "2024-01-05"))
    assert (
        list(repo.load_node("late")) == ["2024-01-05"]
        and repo.rerun_backfill(result.backfill_id).completed == 2
    )
