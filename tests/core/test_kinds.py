import os
import sys

import pandas as pd
import pytest
from support.signals import calls, count_call, signal, wait_for

import rivers as rs
from rivers import exceptions


@pytest.mark.parametrize("style", ["dict", "yield"])
def test_a_multi_asset_stores_only_what_is_selected(form, repository, style):
    def returning(ctx):
        return {"a": ctx.output_selection, "b": rs.Output(ctx.is_multi_asset)}

    def yielding(ctx):
        yield rs.Output(ctx.output_selection, output_name="a")
        yield rs.Output(ctx.is_multi_asset, output_name="b")

    pair = form.multi("a", "b")(returning if style == "dict" else yielding)
    repo = repository(pair)
    assert repo.materialize(["a"]).materialized_assets == ["a"]
    assert repo.load_node("a") == ["a"]
    assert repo.storage.get_latest_materialization("b") is None
    assert repo.materialize([pair]).materialized_assets == ["a", "b"]
    assert (repo.load_node("a"), repo.load_node("b")) == (["a", "b"], True)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"a": 1}, "never gave 'b'"),
        ({"a": 1, "b": 2, "bb": 3}, "no output 'bb'"),
        ({"a": "1", "b": 2}, "a: it is declared as int"),
        ([rs.Output(1, "a"), rs.Output(1, "a")], "'a' twice"),
        (rs.Output(1), "no output_name"),
        ((1, 2), "returns a dict"),
    ],
)
def test_a_multi_asset_must_give_its_outputs(form, repository, result, message):
    @form.multi(rs.AssetDef("a", type_hint=int), "b")
    def pair():
        return result

    with pytest.raises(exceptions.AssetOutputValidationError, match=message):
        repository(pair).materialize()


def test_an_output_that_was_yielded_survives_a_later_failure(form, repository):
    @form.multi("a", "b")
    def pair():
        yield rs.Output(1, output_name="a")
        raise ValueError("no b")

    readers = [rs.Asset(lambda a: a + 1, name="from_a"), rs.Asset(lambda b: b, name="from_b")]
    result = repository(pair, *readers).materialize(raise_on_error=False)
    assert result.materialized_assets == ["a", "from_a"]
    assert [name for name, _ in result.failed_assets] == ["b", "from_b"]


def test_a_reader_starts_once_its_output_is_yielded(form):
    @form.multi("a", "b")
    def pair():
        yield rs.Output(1, output_name="a")
        wait_for("read")
        yield rs.Output(2, output_name="b")

    reader = rs.Asset(lambda a: signal("read"), name="reader")
    repo = rs.CodeRepository([pair, reader], default_executor=rs.Executor.parallel(2))
    assert repo.materialize().success


@rs.Task
def add(left, right):
    return left + right


@rs.Task(tags=["inner"])
async def describe(ctx: rs.TaskExecutionContext, value, base):
    return ctx.task_name, ctx.tags, value, base


BASE = rs.Asset(lambda: 10, name="base")


def test_a_graph_asset_wires_by_position_keyword_constant_and_name(form, repository):
    @form.single()
    def negate(number):
        return -number

    @form.graph()
    def combined(base):
        once = add(base, 1)
        assert isinstance(once, rs.InvokedNodeOutput)
        return describe(negate(add(right=once, left=once)))

    repo = repository(BASE, combined, tasks=[add])
    assert repo.materialize().materialized_assets == ["base", "combined"]
    assert repo.load_node("combined") == ("combined/describe", ["inner"], -22, 10)
    assert (repo.load_node("combined/add"), repo.load_node("combined/add_2")) == (11, 22)


def test_graph_assets_nest_and_keep_inner_values_where_told(form, repository, tmp_path):
    @form.graph()
    def twice(value):
        return add(value, value)

    @form.graph(node_io_handler=rs.PickleIOHandler("inner"), io_handler=rs.PickleIOHandler("outer"))
    def outer(base):
        return twice(twice(base))

    repo = repository(BASE, outer)
    repo.materialize()
    assert repo.load_node("outer") == 40
    assert [len(list((tmp_path / name).iterdir())) for name in ("inner", "outer")] == [2, 1]


def test_any_inner_failure_fails_the_graph_asset(form, repository):
    errors = []
    check = rs.Task(lambda value: 1 / 0, "check")

    @form.graph(hooks=[rs.Hook.failure(lambda context: errors.append(context.error))])
    def checked(base):
        check(base)
        return add(base, 1)

    result = repository(BASE, checked).materialize(raise_on_error=False)
    assert errors == ["ZeroDivisionError: division by zero"]
    assert result.failed_assets == [("checked", f"{errors[0]} (in checked/check)")]


@pytest.mark.parametrize(
    ("compose", "message"),
    [
        (lambda base: None, "returns no step"),
        (lambda base: base + 1, "move work on values into a task"),
        (lambda base: add(1, 2, 3), "does not fit its parameters"),
        (lambda base: add([base], 1), "holds steps"),
        (lambda base: base.map(add), "collect"),
        (lambda base: base.map(len).collect(), "takes a task"),
        (lambda base: add(base), "parameter 'right'"),
        (lambda ctx: add(1, 2), "cannot take 'ctx'"),
    ],
)
def test_a_malformed_composition_is_refused(compose, message):
    with pytest.raises(exceptions.RiversError, match=f"bad.*{message}"):
        rs.CodeRepository([BASE, rs.Asset.from_graph(compose, name="bad")]).validate()


@pytest.mark.parametrize(
    "items", [[], [3, 1, 2], [rs.DynamicOutput("a/b", 3), rs.DynamicOutput("c", 1)]]
)
def test_a_fan_out_runs_a_step_for_each_item(form, repository, items):
    source = rs.Task(lambda: items, "source")
    scale = rs.Task(lambda ctx, item, base: (ctx.task_name, item * base), "scale")
    drain = rs.Task(lambda stream: (isinstance(stream, list), list(stream)), "drain")

    @form.graph()
    def fan():
        results = source().map(scale)
        drain(results.collect_stream(ordered=True))
        drain(results.collect_stream())
        return results.collect()

    repo = repository(BASE, fan)
    repo.materialize()
    expected = [
        (f"fan/scale[{getattr(item, 'key', index)}]", 10 * getattr(item, "value", item))
        for index, item in enumerate(items)
    ]
    assert repo.load_node("fan") == expected
    assert repo.load_node("fan/drain") == (False, expected)
    assert sorted(repo.load_node("fan/drain_2")[1]) == expected


def test_a_fan_out_retries_and_resumes_by_instance(form, repository):
    @rs.Task(retry=rs.RetryPolicy(1))
    def flaky(item):
        assert count_call(item) > {"steady": 0, "shaky": 1, "hopeless": 2}[item]
        return item

    names = rs.Asset(lambda: ["steady", "shaky", "hopeless"], name="names")

    @form.graph()
    def fan(names):
        return names.map(flaky, max_concurrency=1).collect()

    repo = repository(names, fan)
    result = repo.materialize(raise_on_error=False)
    assert result.failed_assets[0][1].endswith("(in fan/flaky[2])")
    repo.materialize(run_id_override=result.run_id, resume=True)
    assert [calls(name) for name in repo.load_node("fan")] == [1, 2, 3]


def test_max_concurrency_keeps_instances_apart():
    @rs.Task
    def alone(item):
        os.mkdir("held")  # noqa: PTH102
        sum(range(200_000))
        os.rmdir("held")  # noqa: PTH106

    source = rs.Task(lambda: range(12), "source")
    fan = rs.Asset.from_graph(lambda: source().map(alone, max_concurrency=1).collect(), name="fan")
    assert rs.CodeRepository([fan], default_executor=rs.Executor.parallel(2)).materialize().success


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("text", "cannot fan out over a str"),
        (pd.DataFrame({"a": [1]}), "over a DataFrame"),
        ([rs.DynamicOutput("k", 1)] * 2, "two items have the key"),
    ],
)
def test_a_fan_out_needs_a_list_with_distinct_keys(repository, items, message):
    source, same = rs.Task(lambda: items, "source"), rs.Task(lambda item: item, "same")
    fan = rs.Asset.from_graph(lambda: source().map(same).collect(), name="fan")
    with pytest.raises(exceptions.AssetOutputValidationError, match=message):
        repository(fan).materialize()


class Feed(rs.BaseIOHandler):
    def handle_output(self, context, obj):
        raise AssertionError("An external asset is never written.")

    def load_input(self, context):
        return f"{context.asset_name} for {context.downstream_asset}"


def test_an_external_asset_is_read_and_observed_but_not_run(form, repository):
    seen = []

    @form.external(io_handler=Feed(), hooks=[rs.Hook.success(lambda c: seen.append(c.asset_name))])
    def feed(ctx) -> rs.Observation:
        return rs.Observation(metadata={"rows": rs.MetadataValue.int(1)}, data_version="etag")

    class Reference(rs.ExternalAsset):
        io_handler = Feed()

    repo = repository(
        feed, Reference, rs.Asset(lambda feed, reference: [feed, reference], name="use")
    )
    assert repo.materialize().materialized_assets == ["use"]
    assert (repo.load_node("use"), seen) == (["feed for use", "reference for use"], [])
    assert repo.observe().success
    observed = [
        e for e in repo.storage.get_events_for_asset("feed") if e.event_type == "Observation"
    ]
    assert [(e.data_version, e.metadata["rows"].value) for e in observed] == [("etag", 1)]
    assert (seen, repo.assets["reference"].observe_fn) == (["feed"], None)
    with pytest.raises(exceptions.AssetNotFoundError, match="use: it cannot be observed"):
        repo.observe(["use"])


@pytest.mark.skipif(sys.platform == "win32", reason="It uses a POSIX shell.")
def test_bash_tasks(repository, tmp_path):
    shell = rs.BashTask(
        "shell", "echo $WORD; basename $PWD; echo", env={"WORD": "hi"}, cwd=tmp_path
    )
    literal = rs.BashTask("literal", ["echo", "$WORD; exit 1"])
    failing = rs.BashTask("failing", "echo oh no >&2; exit 3")
    repo = repository(
        rs.Asset(lambda shell, literal: (shell, literal), name="both"), tasks=[shell, literal]
    )
    repo.materialize()
    assert repo.load_node("both") == (f"hi\n{tmp_path.name}\n", "$WORD; exit 1")
    assert literal() == "$WORD; exit 1"
    with pytest.raises(OSError, match="code 3: oh no"):
        repository(tasks=[failing]).materialize()


def test_a_program_keeps_its_carriage_returns():
    assert rs.BashTask("lines", ["printf", "a\\rb\\r\\nc\\n"])() == "a\rb\r\nc"
