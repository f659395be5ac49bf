import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rivers as rs
from rivers.exceptions import AssetDefinitionError, TaskDefinitionError

ONE = classmethod(lambda cls: 1)
HANDLER = rs.InMemoryIOHandler()


def registered(cls):
    return next(iter(rs.CodeRepository([cls]).assets.values()))


@pytest.mark.parametrize(
    ("class_name", "name"),
    [
        ("EnrichedOrders", "enriched_orders"),
        ("HTTPLogs", "http_logs"),
        ("S3Data", "s3_data"),
        ("Orders2024", "orders2024"),
    ],
)
def test_the_name_is_the_class_name_in_snake_case(class_name, name):
    assert registered(type(class_name, (rs.Asset,), {"materialize": ONE})).name == name


def test_both_forms_give_the_same_object():
    hook = rs.Hook.success(print)
    settings = {
        "name": "orders",
        "kinds": "table",
        "tags": ["daily"],
        "group": "sales",
        "code_version": "2",
        "metadata": {"owner": "finance"},
        "io_handler": HANDLER,
        "pool": ["db", "api"],
        "pool_slots": {"db": 2},
        "hooks": [hook],
        "retry": rs.RetryPolicy(2),
        "compute": rs.Compute(cpu="500m"),
        "cache": "1h",
    }
    from_class = registered(type("Other", (rs.Asset,), {**settings, "materialize": ONE}))
    from_function = rs.Asset(**settings)(lambda: 1)
    read_back = settings | {"kinds": ["table"], "pool": [("db", 2), ("api", 1)]}
    del read_back["pool_slots"]
    for asset in (from_class, from_function):
        assert type(asset) is rs.SingleAsset
        assert {key: getattr(asset, key) for key in read_back} == read_back
        flags = asset.is_single, asset.is_multi, asset.is_graph, asset.is_external, asset.is_async
        assert flags == (True, False, False, False, False)
        with pytest.raises(AttributeError, match="frozen"):
            asset.group = "other"


def test_bases_share_settings_helpers_and_verbs(repository):
    class Snapshot(rs.Asset):
        group = "warehouse"
        table = ""

        @classmethod
        def _clean(cls, text):
            return text.upper()

        @classmethod
        def materialize(cls, ctx):
            return cls._clean(cls.table), ctx.group, cls.__name__

    class Users(Snapshot):
        table = "users"

    class Orders(Snapshot):
        table = "orders"
        group = "crm"

    @rs.Asset
    def both(users, orders):
        return [users, orders]

    repo = repository(Users, Orders, both)
    assert repo.materialize().materialized_assets == ["users", "orders", "both"]
    assert repo.load_node("both") == [("USERS", "warehouse", "Users"), ("ORDERS", "crm", "Orders")]


def test_defining_a_class_checks_nothing():
    class Odd(rs.Asset):
        kinds = 123

    with pytest.raises(AssetDefinitionError):
        rs.CodeRepository([Odd])


def test_outputs_take_their_attribute_names_and_stay_unchanged():
    shared = rs.AssetDef(group="sales")

    class Ingest(rs.MultiAsset):
        kinds = "table"
        customers = shared
        other = rs.AssetDef(name="orders")
        materialize = ONE

    outputs = [(o.name, o.group, o.kinds) for o in registered(Ingest).output_defs]
    assert outputs == [("customers", "sales", ["table"]), ("orders", None, ["table"])]
    assert shared.name is None


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        (rs.Asset, {"materialize": lambda self: 1}, r"Bad.*not a classmethod.*@classmethod"),
        (rs.Asset, {"materialize": staticmethod(lambda: 1)}, "not a classmethod"),
        (rs.Asset, {}, "Bad: it has no materialize"),
        (rs.Asset, {"materialise": ONE}, "Rename 'materialise' to 'materialize'"),
        (rs.Asset, {"materialize": ONE, "compose": ONE}, "cannot define compose.*rs.GraphAsset"),
        (rs.Asset, {"materialize": ONE, "kinds": 123}, "Bad.*kinds.*list of str"),
        (rs.Asset, {"materialize": ONE, "kind": "x"}, "Did you mean 'kinds'"),
        (rs.Asset, {"materialize": ONE, "retries": 3}, "Did you mean 'retry'"),
        (rs.Asset, {"materialize": ONE, "out": rs.AssetDef()}, "rs.MultiAsset"),
        (rs.Asset, {"materialize": ONE, "hooks": [print]}, "@rs.Hook.success"),
        (rs.Asset, {"materialize": ONE, "io_handler": rs.InMemoryIOHandler}, "an instance"),
        (rs.Asset, {"materialize": ONE, "metadata": {"rivers/executor": "gpu"}}, "in_process"),
        (rs.Asset, {"materialize": ONE, "pool_slots": 2}, "Name that pool"),
        (rs.Asset, {"materialize": ONE, "cache": "soon"}, "'1h'"),
        (rs.Asset, {"materialize": ONE, "deps": [3]}, "deps holds a int"),
        (rs.Asset, {"materialize": ONE, "node_io_handler": HANDLER}, "takes no 'node_io_handler'"),
        (rs.MultiAsset, {"materialize": ONE}, "no outputs"),
        (rs.MultiAsset, {"materialize": ONE, "a": rs.AssetDef(), "pool": "db"}, "takes no 'pool'"),
        (
            rs.MultiAsset,
            {"materialize": ONE, "a": rs.AssetDef(), "b": rs.AssetDef("a")},
            "two outputs",
        ),
        (rs.GraphAsset, {"compose": ONE, "compute": rs.Compute(cpu=1)}, "takes no 'compute'"),
        (rs.GraphAsset, {"materialize": ONE}, "cannot define materialize"),
        (
            rs.ExternalAsset,
            {"io_handler": HANDLER, "materialize": ONE},
            "cannot define materialize",
        ),
        (rs.ExternalAsset, {"io_handler": HANDLER, "retry": rs.RetryPolicy()}, "takes no 'retry'"),
        (rs.ExternalAsset, {"observe": ONE}, "Give it an io_handler"),
    ],
)
def test_a_malformed_class_is_refused_at_registration(base, body, message):
    with pytest.raises(AssetDefinitionError, match=message):
        rs.CodeRepository([type("Bad", (base,), body)])


def test_a_near_miss_is_fine_if_the_code_reads_it_or_it_is_a_method():
    class Report(rs.Asset):
        kind = "weekly"

        @classmethod
        def tag(cls):
            return cls.kind

        @classmethod
        def materialize(cls):
            return cls.tag()

    assert registered(Report).kinds == []


def test_two_assets_with_one_name_are_both_named():
    first = type("First", (rs.Asset,), {"materialize": ONE, "name": "x"})
    second = type("Second", (first,), {})
    with pytest.raises(AssetDefinitionError, match="First and Second are both named 'x'"):
        rs.CodeRepository([first, second])


def test_decorators_refuse_what_they_cannot_carry():
    with pytest.raises(AssetDefinitionError, match="Did you mean 'kinds'"):
        rs.Asset(kind="table")
    with pytest.raises(AssetDefinitionError, match="takes no 'pool'"):
        rs.Asset.from_multi(output_defs=[rs.AssetDef("a")], pool="db")
    with pytest.raises(TaskDefinitionError, match="takes no 'hooks'"):
        rs.Task(hooks=[rs.Hook.success(print)])
    with pytest.raises(TaskDefinitionError, match="takes no 'hooks'"):
        rs.BashTask("t", "true", hooks=[rs.Hook.success(print)])
    with pytest.raises(AssetDefinitionError, match="is no asset"):
        rs.CodeRepository([print])


def test_an_importable_class_goes_by_reference_with_its_handler(module):
    module(
        "warehouse",
        """
        import os, pickle, threading
        import rivers as rs

        LOCK = threading.Lock()
        FACTOR = 1

        class Files:
            def __init__(self):
                self.lock = threading.Lock()
            def handle_output(self, context, obj):
                with open(context.asset_name, "wb") as file:
                    pickle.dump(obj, file)
            def load_input(self, context):
                with open(context.asset_name, "rb") as file:
                    return pickle.load(file)

        class Base(rs.Asset):
            io_handler = Files()
            @classmethod
            def materialize(cls):
                with LOCK:
                    return cls.__name__, os.getpid(), FACTOR

        class Users(Base):
            pass

        @rs.Asset
        def copy(users):
            return users, os.getpid()
        """,
    )
    warehouse = importlib.import_module("warehouse")
    warehouse.FACTOR = 7
    repo = rs.CodeRepository([warehouse.Users, warehouse.copy])
    repo.materialize()
    (name, maker, factor), reader = repo.load_node("copy")
    assert (name, factor) == ("Users", 7)
    assert os.getpid() not in (maker, reader)


def test_a_type_checker_rejects_wrong_settings_and_accepts_the_examples(tmp_path):
    examples = Path(__file__).parents[1] / "support" / "typed_examples.py"
    source = examples.read_text() + "\n\nclass Wrong(rs.Asset):\n    kinds = 123\n"
    (tmp_path / "pipeline.py").write_text(source)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "pipeline.py"]
    environment = os.environ | {"MYPYPATH": str(Path(rs.__file__).parents[1])}
    report = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    errors = [line for line in report.splitlines() if ": error:" in line]
    assert len(errors) == 1, report
    assert errors[0].startswith(f"pipeline.py:{source.count(chr(10))}: error: Incompatible types")


def test_an_editor_completes_settings_in_a_class_body():
    import jedi

    project = jedi.Project(".", added_sys_path=[str(Path(rs.__file__).parents[1])])
    script = jedi.Script("import rivers as rs\nclass Orders(rs.Asset):\n    io_h", project=project)
    assert "io_handler" in [completion.name.rstrip(" =") for completion in script.complete()]
