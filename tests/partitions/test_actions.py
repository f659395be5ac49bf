import subprocess
import sys
from pathlib import Path

import pydantic
import pytest
from support.kernel import user_environment
from support.signals import calls, count_call, signal, wait_for, wait_until, was_signalled

import rivers as rs
from rivers import ActionResult, Outcome
from rivers.exceptions import (
    AssetDefinitionError,
    AssetNotFoundError,
    AssetOutputValidationError,
    ConfigurationError,
    ExecutionError,
    GraphValidationError,
)

AB = rs.PartitionsDefinition.static_(["a", "b"])


def note(ctx):
    with Path("acted").open("a") as file:
        print(
            ctx.action,
            ctx.asset_name,
            *(ctx.partition.keys[0].key if ctx.partition else ()),
            file=file,
        )


def acted():
    lines = Path("acted").read_text().splitlines()
    Path("acted").unlink()
    return lines


def verb(name, outcome=Outcome.Unchanged, function=note, **settings):
    return rs.AssetAction(name, outcome, **settings)(function)


def states(repo):
    return {name: status.partitions or status.state for name, status in repo.status().items()}


class Maintenance(rs.Asset):
    io_handler = rs.PickleIOHandler("warehouse")
    actions = [verb("audit")]

    @rs.action(outcome=Outcome.Unchanged, concurrency=rs.ActionConcurrency.Exclusive)
    @classmethod
    def optimize(cls, ctx: rs.ActionContext) -> None:
        print("base", cls.__name__, type(ctx.io_handler).__name__)

    @rs.action(outcome=Outcome.Unchanged)
    @classmethod
    def vacuum(cls, ctx):
        print("vacuum", cls.__name__)

    @classmethod
    def materialize(cls):
        raise AssertionError("An action never runs this.")


class Orders(Maintenance):
    pass


class Customers(Maintenance):
    actions = [verb("vacuum", function=lambda ctx: print("listed"))]
    audit = verb("audit", function=lambda ctx: print("attribute"))

    @rs.action(outcome=Outcome.Unchanged)
    @classmethod
    def optimize(cls, ctx):
        super().optimize(ctx)
        print("and more")


def test_actions_are_inherited_and_the_most_derived_wins(repository):
    repo = repository(Orders, Customers)

    def said(name):
        logs = repo.storage.get_run_logs(repo.run_action(name).run_id)
        return {entry.step_key: entry.stdout for entry in logs}

    assert said("optimize") == {
        "orders": "base Orders PickleIOHandler\n",
        "customers": "base Customers PickleIOHandler\nand more\n",
    }
    assert said("vacuum") == {"orders": "vacuum Orders\n", "customers": "listed\n"}
    assert said("audit") == {"customers": "attribute\n"} and acted() == ["audit orders"]
    assert sorted(action.name for action in repo.assets["customers"].actions) == [
        "audit",
        "optimize",
        "vacuum",
    ]
    assert repo.storage.get_runs(1)[0].action == "audit"
    assert repo.storage.get_events_for_asset("orders")[1].event_type == "ActionCompleted"


@pytest.mark.parametrize(
    ("base", "body", "words"),
    [
        (Maintenance, {"vacuum": None}, "hides an inherited action"),
        (Maintenance, {"audit": classmethod(note)}, "hides an inherited action"),
        (Maintenance, {"actions": [verb("tidy")], "tidy": verb("tidy")}, "two different actions"),
        (Maintenance, {"actions": [note]}, "is no action"),
        (Maintenance, {"tidy": verb("tidy", function=lambda self, ctx: 0)}, "not a classmethod"),
        (Maintenance, {"tidy": classmethod(verb("tidy"))}, "not a classmethod"),
        (
            rs.ExternalAsset,
            {"io_handler": Orders.io_handler, "tidy": verb("tidy")},
            "takes no 'actions'",
        ),
    ],
)
def test_mistakes_in_a_class(base, body, words):
    with pytest.raises(AssetDefinitionError, match=words):
        rs.CodeRepository([type("Wrong", (base,), body)])


def test_other_mistakes():
    with pytest.raises(AssetDefinitionError, match="cannot name an action"):
        verb("observe")
    with pytest.raises(AssetDefinitionError, match="needs an outcome"):
        rs.action(note)
    with pytest.raises(ConfigurationError, match="its own retry"):
        rs.Job("tidy", [Orders], retry=rs.RetryPolicy(), action="vacuum")
    greedy = rs.Asset(lambda: 1, name="greedy", actions=[verb("tidy", function=lambda orders: 0)])
    with pytest.raises(GraphValidationError, match="only a context and resources"):
        rs.CodeRepository([Orders, greedy]).validate()
    with pytest.raises(
        AssetNotFoundError, match=r"orders has no action 'vacum'. Did you mean 'vacuum'"
    ):
        rs.CodeRepository([Orders]).run_action("vacum", [Orders])


def test_outcomes(repository, form):
    heard = []
    actions = [
        verb("look"),
        verb("break", function=lambda: 1 / 0),
        verb("overreach", function=lambda: ActionResult.materialized()),
        verb("skip", Outcome.MayMaterialize, lambda: ActionResult.unchanged({"rows": 0})),
        verb("merge", Outcome.MayMaterialize, lambda: ActionResult.materialized({"rows": 2}, "v2")),
        verb("spare", Outcome.Unmaterialize, lambda: ActionResult.unchanged()),
        verb("drop", Outcome.Unmaterialize),
    ]

    @form.single(
        actions=actions, hooks=[rs.Hook.success(heard.append), rs.Hook.failure(heard.append)]
    )
    def table():
        return list(range(10_000))

    repo = repository(table, rs.Asset(lambda table: len(table), name="report"))
    repo.materialize()
    for name in ("look", "break", "skip", "spare"):
        assert repo.run_action(name, raise_on_error=False).success == (name != "break")
    with pytest.raises(AssetOutputValidationError, match="declared as Unchanged"):
        repo.run_action("overreach")
    assert states(repo) == {"table": "fresh", "report": "fresh"}
    repo.run_action("merge")
    assert (
        states(repo) == {"table": "fresh", "report": "stale"}
        and len(repo.load_node(table)) == 10_000
    )
    assert repo.storage.get_latest_materialization("table").data_version == "v2"
    assert repo.materialize(only_stale=True).materialized_assets == ["report"]
    repo.run_action("drop")
    assert (
        states(repo)["table"] == "missing"
        and repo.storage.get_latest_materialization("table") is None
    )
    assert (
        repo.storage.get_events_for_asset("table")[1].event_type == "Deletion" and len(heard) == 1
    )
    assert repo.materialize(only_stale=True).materialized_assets == ["table"]


def test_an_action_may_rewrite_its_own_file(repository):
    def save():
        Path("out.txt").write_text("a  b")

    squeeze = verb(
        "squeeze",
        function=lambda: (
            Path("out.txt").write_text(Path("out.txt").read_text().replace("  ", " ")) and None
        ),
    )
    repo = repository(rs.Asset(save, actions=[squeeze]))
    repo.materialize()
    repo.run_action("squeeze")
    assert states(repo) == {"save": "fresh"}
    Path("out.txt").write_text("tampered")
    repo.run_action("squeeze")
    assert states(repo) == {"save": "stale"}


@pytest.mark.parametrize("ordering", ["UpstreamFirst", "DownstreamFirst"])
def test_ordering_across_kinds(repository, form, ordering):
    actions = [verb("tidy", ordering=rs.ActionOrdering[ordering])]

    @form.multi("left", actions=actions)
    def first():
        return {"left": 1}

    @form.graph(actions=actions)
    def last(between):
        return rs.Task(lambda between: 1, name="inner")(between)

    between = rs.Asset(lambda left: 1, name="between")
    repo = repository(last, between, first, jobs=[rs.Job("tidying", [first, last], action="tidy")])
    repo.get_job("tidying").execute()
    assert acted() == ["tidy left", "tidy last"][:: 1 if ordering == "UpstreamFirst" else -1]


class Depth(pydantic.BaseModel):
    depth: int = 1


def test_config_resources_and_retries(repository):
    def dig(ctx: rs.ActionContext[Depth], shovel):
        assert count_call(ctx.action) > 1
        return ActionResult.unchanged({"dug": f"{ctx.config.depth} {shovel}"})

    actions = [verb("dig", function=dig, retry=rs.RetryPolicy()), verb("once", function=dig)]
    hole = rs.Asset(lambda: 1, name="hole", actions=actions, retry=rs.RetryPolicy(3))
    repo = repository(hole, resources={"shovel": "steel"}, default_retry_policy=rs.RetryPolicy(3))
    repo.run_action("dig", config={"hole": {"depth": 4}})
    assert repo.storage.get_events_for_asset("hole")[1].metadata["dug"].value == "4 steel"
    assert not repo.run_action("once", raise_on_error=False).success and calls("once") == 1


def test_a_dynamic_key_that_was_removed_can_still_be_deleted(repository):
    actions = [verb("drop", Outcome.Unmaterialize), verb("audit")]
    shops = rs.PartitionsDefinition.dynamic("shops")
    repo = repository(rs.Asset(lambda: 1, name="sales", partitions_def=shops, actions=actions))
    repo.storage.add_dynamic_partitions("shops", ["a", "b"])
    repo.backfill()
    repo.storage.delete_dynamic_partition("shops", "a")
    with pytest.raises(ExecutionError, match="'a' is not one of its keys"):
        repo.run_action("audit", ["sales"], "a")
    repo.run_action("drop", ["sales"], "a")
    assert acted() == ["drop sales a"]
    with pytest.raises(ExecutionError, match="'a' is not one of its keys"):
        repo.run_action("drop", ["sales"], "a")
    repo.storage.add_dynamic_partitions("shops", ["a"])
    assert states(repo) == {"sales": {"a": "missing", "b": "fresh"}}


def test_a_former_window_is_not_deleted_as_one_of_todays():
    def repo_with(windows):
        actions = [verb("drop", Outcome.Unmaterialize)]
        sales = rs.Asset(lambda: 1, name="sales", partitions_def=windows, actions=actions)
        repo = rs.CodeRepository([sales], default_executor=rs.Executor.in_process())
        repo.resolve(rs.Storage.embedded("store"))
        return repo

    repo_with(rs.PartitionsDefinition.daily("2024-03-04", "2024-03-18")).backfill()
    weeks = rs.PartitionsDefinition.time_window("2024-03-04", "0 0 * * 1", fmt="%Y-%m-%d")
    with pytest.raises(ExecutionError, match="not one of its keys"):
        repo_with(weeks).run_action("drop", ["sales"], "2024-03-06")


def test_partitioning(repository):
    kinds = rs.ActionPartitioning
    actions = [
        verb("keyed"),
        verb("keyless", partitioning=kinds.Keyless),
        verb("drop", Outcome.Unmaterialize, partitioning=kinds.Optional),
    ]
    repo = repository(
        rs.Asset(lambda: 1, name="parts", partitions_def=AB, actions=actions),
        rs.Asset(lambda: 1, name="whole", actions=actions),
    )
    repo.materialize(only_stale=True)
    for name, selection, key, words in (
        ("keyed", None, None, "needs a key"),
        ("keyless", None, "a", "takes no key"),
        ("drop", ["parts", "whole"], "a", "whole has no partitions"),
    ):
        with pytest.raises(ExecutionError, match=words):
            repo.run_action(name, selection, key)
    assert repo.backfill(action="keyed", max_concurrency=1).completed == 2
    repo.run_action("drop", partition_key="a")
    assert acted() == ["keyed parts a", "keyed parts b", "drop parts a"]
    assert states(repo) == {"parts": {"a": "missing", "b": "fresh"}, "whole": "fresh"}
    repo.run_action("drop", ["parts"])
    assert repo.storage.get_materialized_partitions("parts") == []
    assert repo.backfill(only_stale=True).completed == 2 and repo.status()["parts"].state == "fresh"


SHARED = """
import sys
import rivers as rs
from support.signals import signal, wait_for

def hold(ctx):
    signal(f"{sys.argv[1]} {ctx.partition_key} began")
    wait_for(f"{sys.argv[1]} {ctx.partition_key} may end")

tidy = rs.AssetAction("tidy", rs.Outcome.Unchanged, concurrency=rs.ActionConcurrency.Exclusive)(hold)
table = rs.Asset(hold, name="table", partitions_def=rs.PartitionsDefinition.static_(["a", "b"]), actions=[tidy])
repo = rs.CodeRepository([table], default_executor=rs.Executor.in_process())
repo.resolve(rs.Storage.embedded("store"))
repo.run_action("tidy", None, sys.argv[2]) if sys.argv[1] == "tidy" else repo.materialize(None, sys.argv[2])
"""


@pytest.mark.parametrize(("first", "second"), [("tidy", "write"), ("write", "tidy")])
def test_an_exclusive_action_never_overlaps_a_write_from_another_process(first, second):
    storage, environment = (
        rs.Storage.embedded("store"),
        user_environment(PYTHONPATH=str(Path(__file__).parents[1])),
    )

    def start(*words):
        return subprocess.Popen([sys.executable, "-c", SHARED, *words], env=environment)

    def is_waiting():
        events = (e for run in storage.get_runs() for e in storage.get_events_for_run(run.run_id))
        return any(event.event_type == "StepWaiting" for event in events)

    processes = [start(first, "a")]
    wait_for(f"{first} a began")
    processes += [start(second, "a"), start(second, "b")]
    wait_for(f"{second} b began")
    wait_until(is_waiting)
    assert not was_signalled(f"{second} a began")
    for name in (f"{first} a", f"{second} a", f"{second} b"):
        signal(f"{name} may end")
    assert [process.wait() for process in processes] == [0, 0, 0]
