import asyncio
import gc
import logging
import os
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest
from support.signals import calls, count_call, signal, wait_for

import rivers as rs
from rivers import exceptions


def test_values_flow_and_each_reader_gets_its_own_copy(form, repository):
    @form.single()
    def numbers():
        return {"small": [1, 2], "large": np.ones(2_000_000)}

    @form.single()
    def vandal(numbers):
        numbers["small"].clear()
        numbers["large"][:] = 0
        return 0

    @form.single(deps=["vandal"])
    def total(numbers, *, bonus=10):
        return sum(numbers["small"]) + numbers["large"].sum() + bonus

    repo = repository(total, vandal, numbers)
    result = repo.materialize()
    assert (result.success, result.materialized_assets) == (True, ["numbers", "vandal", "total"])
    assert repo.load_node(total) == 2_000_013


def test_selection_loads_what_it_leaves_out(form, repository):
    @form.single()
    def source():
        return count_call("source")

    @form.single()
    def reader(source):
        return source * 10

    repo = repository(source, reader)
    with pytest.raises(exceptions.ExecutionError, match=r"reader.*'source' has no value yet"):
        repo.materialize([reader])
    repo.materialize(["reader"], include_upstream=True)
    assert repo.materialize("reader").materialized_assets == ["reader"]
    assert (calls("source"), repo.load_node("reader")) == (1, 10)
    with pytest.raises(exceptions.AssetNotFoundError, match="Did you mean 'reader'"):
        repo.materialize(["raeder"])
    with pytest.raises(exceptions.NodeNotFoundError, match="Did you mean 'reader'"):
        repo.load_node("raeder")


def test_a_failure_stops_only_what_depends_on_it(form, repository):
    @form.single()
    def broken():
        return {}["k"]

    @form.single()
    def child(broken):
        return 1

    @form.single()
    def bystander():
        return 2

    result = repository(broken, child, bystander).materialize(raise_on_error=False)
    assert (result.success, result.materialized_assets) == (False, ["bystander"])
    assert result.failed_assets == [
        ("broken", "KeyError: 'k'"),
        ("child", "Skipped, because broken failed with KeyError: 'k'"),
    ]


def test_the_failure_itself_is_raised_with_its_traceback_and_cause(form, repository):
    class Refused(Exception):
        def __init__(self, who, why):
            super().__init__(f"{who} said {why}")
            self.who = who

    @form.single()
    def asker():
        raise Refused("bank", "no") from OSError(2, "gone")

    with pytest.raises(Refused, match="bank said no") as caught:
        repository(asker).materialize()
    assert (caught.value.who, caught.value.__cause__.errno) == ("bank", 2)
    assert "'asker'" in caught.value.__notes__[0]
    assert 'raise Refused("bank", "no")' in "".join(traceback.format_exception(caught.value))


def test_after_a_failure_running_steps_finish_and_no_new_one_starts():
    @rs.Hook.failure
    def release(context):
        signal("failed")

    @rs.Asset(hooks=[release])
    def broken():
        wait_for("slow")
        raise ValueError

    @rs.Asset
    def slow():
        signal("slow")
        wait_for("failed")
        return 1

    @rs.Asset
    def later(slow):
        return count_call("later")

    repo = rs.CodeRepository([broken, slow, later], default_executor=rs.Executor.parallel(2))
    with pytest.raises(ValueError):
        repo.materialize()
    assert (repo.load_node("slow"), calls("later")) == (1, 0)


def test_a_step_starts_as_soon_as_its_own_inputs_exist():
    slow = rs.Asset(lambda: wait_for("second"), name="slow")
    first = rs.Asset(lambda: 1, name="first")
    second = rs.Asset(lambda first: signal("second"), name="second")
    repo = rs.CodeRepository([slow, first, second], default_executor=rs.Executor.parallel(2))
    assert repo.materialize().success


@pytest.mark.skipif(os.cpu_count() < 2, reason="The default is one worker for each CPU.")
def test_a_script_with_no_guard_runs_in_parallel(tmp_path):
    script = """
import os, time
import rivers as rs

def meet(me, other):
    open(me, "w").close()
    while not os.path.exists(other):
        time.sleep(0.01)
    print("met", other)
    return os.getpid()

class Left(rs.Asset):
    @classmethod
    def materialize(cls):
        return meet("left", "right")

@rs.Asset
def right():
    return meet("right", "left")

repo = rs.CodeRepository([Left, right])
repo.materialize()
print(len({os.getpid(), repo.load_node("left"), repo.load_node("right")}), "processes")
import sys
assert not {"IPython", "ipywidgets", "pydantic"} & set(sys.modules)
"""
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=90)
    assert sorted(done.stdout.splitlines()) == ["3 processes", "met left", "met right"]
    assert (done.returncode, done.stderr) == (0, "")


def test_in_process_means_on_the_calling_thread():
    where = rs.Asset(lambda: threading.get_ident(), name="where")
    repo = rs.CodeRepository([where], default_executor=rs.Executor.in_process())
    repo.materialize()
    assert repo.load_node("where") == threading.get_ident()


def test_async_steps_overlap_even_inside_a_running_loop(form, repository):
    async def meet(me, other):
        signal(me)
        await asyncio.to_thread(wait_for, other)
        return me

    @form.single()
    async def left():
        return await meet("left", "right")

    @form.multi("right")
    async def rights():
        yield rs.Output(await meet("right", "left"), output_name="right")

    repo = repository(left, rights)

    async def main():
        return repo.materialize()

    assert asyncio.run(main()).success
    assert [repo.load_node(name) for name in ("left", "right")] == ["left", "right"]


def test_max_async_concurrent_caps_the_overlap():
    active, peaks = [], []

    async def visit():
        active.append(1)
        peaks.append(len(active))
        await asyncio.sleep(0.02)
        active.pop()

    assets = [rs.Asset(visit, name=f"visit{number}") for number in range(6)]
    executor = rs.Executor.parallel(max_async_concurrent=2)
    rs.CodeRepository(assets, default_executor=executor).materialize()
    assert (len(peaks), max(peaks) <= 2) == (6, True)


def test_a_context_describes_the_asset_and_records_facts(form, repository):
    @form.single(tags=["t"], kinds="k", group="g", code_version="3", metadata={"m": "n"})
    def described(anything: rs.AssetExecutionContext):
        c = anything
        c.add_output_metadata({"rows": np.int64(3), "source": "context"})
        c.register_data_version("from context")
        c.log.info("hello %s", "log")
        seen = c.asset_name, c.tags, c.kinds, c.group, c.code_version, c.asset_metadata, c.run_id
        return rs.Output(seen, metadata={"source": "result"}, tags=["new"])

    repo = repository(described)
    run_id = repo.materialize(run_id_override="first").run_id
    assert repo.load_node("described") == ("described", ["t"], ["k"], "g", "3", {"m": "n"}, "first")
    made = repo.storage.get_latest_materialization("described")
    assert made.metadata == {
        "rows": rs.MetadataValue.int(3),
        "source": rs.MetadataValue.text("result"),
    }
    assert (made.data_version, made.code_version, made.tags) == ("from context", "3", ["new"])
    assert repo.storage.get_run_logs(run_id)[0].logs == "INFO hello log\n"


def test_contexts_can_be_built_by_hand():
    @rs.Asset
    def counted(ctx):
        ctx.add_output_metadata({"rows": 1})
        return ctx.asset_name

    context = rs.AssetExecutionContext("by hand")
    assert counted(context) == "by hand"
    assert context.output_metadata["rows"].raw_value() == 1
    assert rs.TaskExecutionContext("task", tags=["t"]).tags == ["t"]


def test_an_asset_named_context_is_an_input_and_string_annotations_work(form, repository):
    @form.single()
    def context():
        return 5

    @form.single()
    def reader(context) -> "NotImportedHere":  # noqa: F821
        return context + 1

    @form.single()
    def named(given: "rs.AssetExecutionContext") -> "str":
        return given.asset_name

    repo = repository(context, reader, named)
    repo.materialize()
    assert (repo.load_node("reader"), repo.load_node("named")) == (6, "named")


@pytest.mark.parametrize(
    "handler", [None, rs.InMemoryIOHandler, lambda: rs.PickleIOHandler("kept")]
)
def test_an_asset_can_build_on_its_last_value(form, repository, handler):
    @form.single(io_handler=handler and handler())
    def counter(self: rs.SelfDependency[int]):
        return (self.get_inner() or 0) + 1

    repo = repository(counter)
    for _ in range(3):
        repo.materialize()
    assert repo.load_node("counter") == 3


@pytest.mark.parametrize(
    ("hint", "value", "fits"),
    [
        (float, 1, True),
        (int, np.int32(1), True),
        (bool, np.bool_(True), True),
        (int | None, None, True),
        (list[int], ["only the outer type"], True),
        (rs.Output, rs.Output(1), True),
        (int, rs.Output("1"), False),
        (int, 1.5, False),
        (int | None, "1", False),
        (dict[str, int], [], False),
        (None, 1, False),
    ],
)
def test_the_return_annotation_is_checked(form, hint, value, fits):
    def typed() -> hint:
        return value

    repo = rs.CodeRepository([form.single()(typed)], default_executor=rs.Executor.in_process())
    if fits:
        assert repo.materialize().success
    else:
        with pytest.raises(exceptions.AssetOutputValidationError, match="typed: it is declared as"):
            repo.materialize()


@pytest.mark.parametrize(
    ("assets", "message"),
    [
        ({"orders": lambda: 1, "a": lambda ordres: 1}, "a: its parameter 'ordres'.*mean 'orders'"),
        ({"a": lambda b: 1, "b": lambda c: 1, "c": lambda a: 1}, "a → c → b → a. Remove one"),
        ({"a": lambda a: 1}, "SelfDependency"),
        ({"b": lambda: 1, "a": lambda b, ctx: 1}, "context must be the first"),
        ({"a": lambda *inputs: 1}, "names no dependency"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused_before_anything_runs(assets, message):
    innocent = rs.Asset(lambda: count_call("innocent"), name="innocent")
    repo = rs.CodeRepository([innocent, *(rs.Asset(f, name=name) for name, f in assets.items())])
    for attempt in (repo.validate, lambda: repo.materialize(["innocent"])):
        with pytest.raises(exceptions.RiversError, match=message):
            attempt()
    assert calls("innocent") == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"deps": ["nowhere"]}, "dependency 'nowhere' is not defined"),
        ({"deps": [rs.AssetDef.input("source")]}, "no such parameter"),
        ({"io_handler": "lake"}, "'lake' is not a handler"),
        ({"retry": "patient"}, "retry 'patient'"),
    ],
)
def test_names_that_lead_nowhere_are_refused(form, settings, message):
    @form.single(**settings)
    def user():
        return 1

    with pytest.raises(exceptions.GraphValidationError, match=f"user: .*{message}"):
        rs.CodeRepository([user, rs.Asset(lambda: 1, name="source")]).validate()


def test_resume_runs_only_what_is_left(form, repository):
    @form.single()
    def first():
        return count_call("first")

    @form.single()
    def flaky(first):
        return first / (count_call("flaky") - 1)

    repo = repository(first, flaky)
    run_id = repo.materialize(raise_on_error=False).run_id
    with pytest.raises(exceptions.ExecutionError, match="resume=True"):
        repo.materialize(run_id_override=run_id)
    result = repo.materialize(run_id_override=run_id, resume=True)
    assert (result.cached_assets, result.materialized_assets) == (["first"], ["flaky"])
    assert (calls("first"), repo.storage.get_run(run_id).status) == (1, "Success")


@pytest.mark.parametrize("executor", ["in_process", "parallel"], indirect=True)
def test_ten_thousand_steps_run_in_a_chain_and_in_a_fan_out(executor):
    namespace = {}
    exec("".join(f"def s{n + 1}(s{n}): return s{n} + 1\n" for n in range(9_999)), namespace)
    chain = [
        rs.Asset(lambda: 1, name="s0"),
        *(rs.Asset(namespace[f"s{n}"]) for n in range(1, 10_000)),
    ]
    items = rs.Task(lambda s9999: list(range(s9999)), "items")
    double, add = rs.Task(lambda n: 2 * n, "double"), rs.Task(lambda ns: sum(ns), "add")
    fan = rs.Asset.from_graph(lambda: add(items().map(double).collect()), name="fan")
    repo = rs.CodeRepository([*chain, fan], default_executor=executor)
    repo.materialize()
    assert repo.load_node("fan") == 9_999 * 10_000


def test_exiting_in_a_step_is_a_failure_like_any_other(repository):
    async def leave():
        sys.exit(0)

    async def gathers():
        await asyncio.gather(leave())

    for verb in (lambda: sys.exit(0), gathers, leave):
        with pytest.raises(exceptions.ExecutionError, match="quitter: it ended with SystemExit"):
            repository(rs.Asset(verb, name="quitter")).materialize()


def test_a_workers_log_records_reach_the_callers_file(repository, tmp_path):
    handler = logging.FileHandler(tmp_path / "run.log")
    logging.getLogger("mine").addHandler(handler)
    try:
        repository(
            rs.Asset(lambda: logging.getLogger("mine.part").warning("got %d", 3), name="a")
        ).materialize()
    finally:
        logging.getLogger("mine").removeHandler(handler)
        handler.close()
    assert (tmp_path / "run.log").read_text() == "got 3\n"


def test_the_arguments_of_a_repository_and_of_a_run_may_go_by_position():
    failing = rs.Asset(lambda: 1 / 0, name="failing")
    repo = rs.CodeRepository([failing], None, None, None, None, rs.Executor.in_process())
    result = repo.materialize(["failing"], None, [("team", "data")], False, None, "mine")
    assert (result.success, repo.storage.get_run("mine").tags) == (False, [("team", "data")])


def test_a_large_run_leaves_the_collector_as_it_found_it():
    def run():
        assets = [rs.Asset(lambda: 1, name=f"a{n}") for n in range(500)]
        rs.CodeRepository(assets, default_executor=rs.Executor.in_process()).materialize()

    run()
    assert gc.isenabled() and gc.get_freeze_count() < 1000
    gc.freeze()
    try:
        run()
        assert gc.get_freeze_count() > 10_000
    finally:
        gc.unfreeze()
