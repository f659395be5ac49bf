import os
import sqlite3
import threading

import pytest
from pydantic import BaseModel
from support.signals import count_call, signal, wait_for

import rivers as rs
from rivers import exceptions


class Limits(BaseModel):
    rows: int = 1


def test_hooks_run_in_order_in_the_caller_and_never_fail_the_step(form, repository, capsys):
    seen = []

    @rs.Hook.success
    def first(context: rs.HookContext):
        seen.append((context.asset_name, context.hook_type, context.output, context.error))
        seen.append((context.run_id, context.metadata, context.config, threading.get_ident()))

    @rs.Hook.success(name="broken")
    def second(context):
        raise RuntimeError("hook trouble")

    @rs.Hook.success
    async def third(context):
        seen.append("third")

    @form.single(hooks=[first, second, rs.Hook.failure(seen.append), third], metadata={"a": "b"})
    def answer(ctx: rs.AssetExecutionContext[Limits]):
        return [42]

    result = repository(answer).materialize(config={"answer": {"rows": 5}})
    assert result.success
    assert seen == [
        ("answer", "success", [42], None),
        (result.run_id, {"a": "b"}, Limits(rows=5), threading.get_ident()),
        "third",
    ]
    assert "RuntimeError: hook trouble" in capsys.readouterr().err
    assert (first.name, second.name, isinstance(first, rs.Hook.Success)) == (
        "first",
        "broken",
        True,
    )


def test_failure_hooks_fire_once_after_the_last_retry_and_not_for_skipped_steps(form, repository):
    seen = []
    note = rs.Hook.failure(lambda c: seen.append((c.asset_name, c.hook_type, c.error, c.output)))

    @form.single(hooks=[note, rs.Hook.success(seen.append)], retry=rs.RetryPolicy(2))
    def broken():
        raise KeyError("k")

    @form.single(hooks=[note])
    def skipped(broken):
        return 1

    with pytest.raises(KeyError):
        repository(broken, skipped).materialize()
    assert seen == [("broken", "failure", "KeyError: 'k'", None)]


def test_hooks_fire_for_each_output_and_for_graph_assets_but_not_when_cached(form, repository):
    seen = []
    note = rs.Hook.success(lambda context: seen.append((context.asset_name, context.output)))
    negate = rs.Task(lambda value: -value, "negate")

    @form.multi("a", "b", hooks=[note])
    def pair():
        return {"a": 1, "b": 2}

    @form.graph(hooks=[note])
    def flipped(b):
        return negate(b)

    repo = repository(pair, flipped)
    repo.materialize()
    repo.materialize(only_stale=True)
    assert seen == [("a", 1), ("b", 2), ("flipped", -2)]


def test_a_job_runs_its_assets_with_its_executor_tags_and_config(form):
    @form.single()
    def orders(ctx: rs.AssetExecutionContext[Limits]):
        return os.getpid(), ctx.config.rows

    @form.multi("a", "b")
    def ingest(orders):
        return {"a": 1, "b": 2}

    chore = rs.Task(lambda a: a, "chore")
    job = rs.Job(name="nightly", assets=[orders, ingest, chore], executor=rs.Executor.in_process())
    with pytest.raises(ValueError, match="is in no repository") as caught:
        job.execute()
    assert isinstance(caught.value, exceptions.ExecutionError)
    repo = rs.CodeRepository([orders, ingest, rs.Asset(lambda: 0, name="other")], [chore], [job])
    result = repo.get_job("nightly").execute(tags=[("team", "x")], config={"orders": {"rows": 9}})
    assert result.materialized_assets == ["orders", "a", "b", "chore"]
    assert repo.load_node("orders") == (os.getpid(), 9)
    run = repo.storage.get_run(result.run_id)
    assert (run.job_name, run.tags, run.node_names) == (
        "nightly",
        [("team", "x")],
        result.materialized_assets,
    )
    assert job.execute().success
    with pytest.raises(exceptions.NodeNotFoundError, match="Did you mean 'nightly'"):
        repo.get_job("nigthly")


def test_a_job_must_hold_its_inputs_unless_it_says_otherwise(repository):
    source, reader = (
        rs.Asset(lambda: 1, name="source"),
        rs.Asset(lambda source: source, name="reader"),
    )
    with pytest.raises(exceptions.GraphValidationError, match="reader needs 'source'"):
        repository(source, reader, jobs=[rs.Job("part", [reader])]).validate()
    with pytest.raises(exceptions.NodeNotFoundError, match=r"Job 'part'.*'reader'"):
        repository(source, jobs=[rs.Job("part", [reader])]).validate()
    repo = repository(source, reader, jobs=[rs.Job("part", [reader], allow_incomplete_deps=True)])
    assert not repo.get_job("part").execute(raise_on_error=False).success
    repo.materialize(["source"])
    assert repo.get_job("part").execute().materialized_assets == ["reader"]


def test_metadata_chooses_the_executor(form, repository, executor):
    pid = rs.Task(lambda: os.getpid(), "pid")

    @form.single(metadata={"rivers/executor": "in_process"})
    def here(context: rs.AssetExecutionContext) -> int:
        return os.getpid()

    @form.single(metadata={"rivers/executor": "parallel"})
    def away():
        return os.getpid()

    @form.graph(metadata={"rivers/executor": "parallel", "rivers/node/executor": "in_process"})
    def inner_here():
        return pid()

    @form.graph(metadata={"rivers/executor": "parallel"})
    def inner_away():
        return pid()

    @form.graph()
    def inner_default():
        return pid()

    repo = repository(here, away, inner_here, inner_away, inner_default)
    repo.materialize()
    is_here = [repo.load_node(name) == os.getpid() for name in repo.assets]
    assert is_here == [True, False, True, False, isinstance(executor, rs.Executor.InProcess)]


def test_mixed_executors_run_level_by_level_in_batches():
    def meet(me, other):
        signal(me)
        wait_for(other)

    assets = [
        rs.Asset(lambda: meet("left", "right"), name="left"),
        rs.Asset(lambda: meet("right", "left"), name="right"),
        rs.Asset(lambda: 1, name="here", metadata={"rivers/executor": "in_process"}),
        rs.Asset(lambda here: 1, name="next_level"),
    ]
    repo = rs.CodeRepository(assets, default_executor=rs.Executor.parallel(2))
    events = repo.storage.get_events_for_run(repo.materialize().run_id)
    order = [e.asset_key for e in events if e.event_type in ("StepStart", "StepSuccess")]
    assert (order[:2], set(order[2:6]), order[6:]) == (
        ["here"] * 2,
        {"left", "right"},
        ["next_level"] * 2,
    )


def test_a_step_that_cannot_be_shipped_runs_here_beside_the_workers(capsys):
    connection = sqlite3.connect(":memory:")

    @rs.Asset
    def held():
        signal("held")
        wait_for("second")
        return connection.execute("SELECT 7").fetchone()[0]

    first = rs.Asset(lambda: wait_for("held"), name="first")
    second = rs.Asset(lambda first: signal("second"), name="second")
    repo = rs.CodeRepository([held, first, second])
    repo.materialize()
    connection.close()
    assert repo.load_node("held") == 7
    assert "connection` cannot be pickled" in capsys.readouterr().err


@pytest.mark.parametrize("level", ["asset", "job", "run", "repository"])
def test_the_nearest_retry_policy_wins(form, repository, level):
    levels = ["asset", "job" if level != "run" else "run", "repository"]
    policies = {name: rs.RetryPolicy(5) for name in levels[levels.index(level) :]} | {
        level: "twice"
    }

    @form.single(retry=policies.get("asset"))
    def hopeless():
        raise ValueError(count_call("hopeless"))

    repo = repository(
        hopeless,
        jobs=[rs.Job("job", [hopeless], retry=policies.get("job"))],
        retries={"twice": rs.RetryPolicy(2)},
        default_retry_policy=policies["repository"],
    )
    with pytest.raises(ValueError, match="3"):
        repo.materialize(retry="twice") if level == "run" else repo.get_job("job").execute()
