import shutil
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import CommitProperties, DeltaTable

import rivers as rs
from rivers import PartitionsDefinition as Parts
from rivers.exceptions import ConfigurationError, StorageError

DAYS = Parts.daily("2024-01-01", "2024-01-31")
D1, D2, D3 = (date(2024, 1, day) for day in (1, 2, 3))


def stored(name="t"):
    """As `deltalake` alone reads it."""
    rows = DeltaTable(f"lake/{name}").to_pyarrow_table(engine="datafusion").to_pylist()
    return sorted((tuple(row[column] for column in sorted(row)) for row in rows), key=str)


def write(frame, key=None, definition=DAYS, metadata=None, **settings):
    partition = key and rs.PartitionContext(key, definition)
    metadata = {"delta/partition_expr": "day", **(metadata or {})}
    frame = pa.table(frame) if isinstance(frame, dict) else frame
    rs.DeltaIOHandler("lake", **settings).handle_output(
        rs.OutputContext("t", metadata, None, partition), frame
    )


def read(key=None, definition=DAYS, hint=None, **metadata):
    metadata = {
        f"delta/{name}": text for name, text in {"partition_expr": "day", **metadata}.items()
    }
    partition = key and rs.PartitionContext(key, definition)
    return rs.DeltaIOHandler("lake").load_input(
        rs.InputContext("t", None, metadata, hint, partition)
    )


def test_thirty_partitions_into_a_new_table_and_its_upkeep(repository):
    class Days(rs.DeltaAsset):
        io_handler, partitions_def = rs.DeltaIOHandler("lake"), DAYS
        metadata = {"delta/partition_expr": "day"}

        @classmethod
        def materialize(cls, ctx) -> pl.DataFrame:
            return pl.DataFrame({"day": [ctx.partition_time_window[0].date()], "n": [1]})

    @rs.Asset(deps=[rs.AssetDef.input("days", rs.PartitionMapping.all_partitions())])
    def total(days: pd.DataFrame):
        return int(days.n.sum())

    repo = repository(Days, total)
    assert all(repo.run_action(verb).success for verb in ("optimize", "vacuum", "delete"))
    repo.materialize(only_stale=True)
    assert stored("days") == sorted(((date(2024, 1, n), 1) for n in range(1, 31)), key=str)
    assert repo.load_node(total) == 30 and isinstance(repo.load_node(Days), pl.DataFrame)
    facts = repo.storage.get_latest_materialization("days", "2024-01-02").metadata
    assert (
        facts["delta/num_rows"].value == 1
        and {"delta/version", "delta/size_bytes", "rivers/schema"} <= facts.keys()
    )

    repo.materialize([Days], "2024-01-01")
    repo.run_action("optimize", partition_key="2024-01-01", config={"days": {"z_order_by": ["n"]}})
    repo.run_action("optimize", config={"days": {"target_size": 10**6}})
    with pytest.raises(StorageError, match=r"days: .*retention"):
        repo.run_action("vacuum", config={"days": {"retention_hours": 0}})
    repo.run_action(
        "vacuum", config={"days": {"retention_hours": 0, "enforce_retention_duration": False}}
    )
    assert len(list(Path("lake").rglob("part-*.parquet"))) == 30
    assert [status.state for status in repo.status().values()] == ["fresh", "fresh"]
    repo.run_action("delete", partition_key="2024-01-03")
    assert len(stored("days")) == 29 and repo.status()["total"].state == "stale"
    assert repo.backfill(only_stale=True).num_partitions == 1

    shutil.rmtree("lake")
    repo.materialize([Days], "2024-01-01")
    assert list(repo.status()["days"].partitions.values()).count("stale") == 29


@pytest.mark.parametrize(
    "day",
    [
        pa.array(["2024-01-02"]),
        pa.array([datetime(2024, 1, 2)], pa.timestamp("ns")),
        pa.array([D2]),
    ],
)
@pytest.mark.parametrize("first", ["2024-01-01", datetime(2024, 1, 1), D1])
def test_a_key_column_of_another_type_is_converted(first, day):
    write({"day": [first], "n": [1]}, "2024-01-01")
    write({"day": day, "n": [2.0]}, "2024-01-02")
    assert [(str(day)[:10], type(day), n) for day, n in stored()] == [
        (str(D1), type(first), 1),
        (str(D2), type(first), 2),
    ]
    assert read("2024-01-02")["n"].to_pylist() == [2]


@pytest.mark.parametrize(
    ("frame", "settings", "words"),
    [
        ({"day": [D2]}, {}, "lacks the column 'n'"),
        ({"day": [D2], "n": [1], "more": [1]}, {}, "new column 'more'"),
        ({"day": [D2], "n": [1.5]}, {}, "converting it would change it"),
        ({"day": [D2], "n": ["1"]}, {}, "converting it would change it"),
        ({"day": [datetime(2024, 1, 2, 9)], "n": [1]}, {}, "converting it would change it"),
        ({"day": [D2, D1], "n": [8, 9]}, {}, "1 of its rows belong to no key.*2024-01-01"),
        ({"day": [D1], "n": [9]}, {"mode": "append"}, "belong to no key"),
        ({"day": [D2, None], "n": [8, 9]}, {}, "belong to no key"),
        ({"day": [D2], "n": [1]}, {"schema_mode": "overwrite"}, "would harm its other partitions"),
        ({"day": [D2], "n": [1]}, {"mode": "create_or_replace"}, "would harm its other partitions"),
        ({"day": [D2], "n": [1]}, {"mode": "error"}, "partition has rows"),
        (
            {"day": [D2], "n": [1]},
            {"metadata": {"delta/partition_expr": "day = day OR 1"}},
            "no column",
        ),
        ({"day": [D2], "n": [1]}, {"metadata": {"delta/partition_expr": ""}}, "no column is named"),
        (
            {"day": [D2], "n": [1]},
            {"mode": "merge", "merge_config": rs.MergeConfig("upsert", "s.nope = t.")},
            "t: ",
        ),
        ([1], {}, "a list is no table"),
    ],
)
def test_a_refused_write_leaves_every_day_intact(frame, settings, words):
    write({"day": [D1], "n": [1]}, "2024-01-01")
    write({"day": [D2], "n": [2]}, "2024-01-02")
    with pytest.raises(StorageError, match=words):
        write(frame, "2024-01-02", **settings)
    assert stored() == [(D1, 1), (D2, 2)]


def test_columns_may_come_and_go_with_schema_merge():
    write({"day": [D1], "n": [1]}, "2024-01-01")
    write({"day": [D2], "m": ["x"]}, "2024-01-02", schema_mode="merge")
    assert stored() == [(D1, None, 1), (D2, "x", None)]


@pytest.mark.parametrize(
    "empty",
    [pd.DataFrame(), pd.DataFrame({"day": [], "n": []}), pl.DataFrame({"day": [D1], "n": [1]})[:0]],
)
def test_an_empty_frame_empties_its_day(empty):
    write(empty, "2024-01-03")
    assert len(read("2024-01-03")) == 0
    write({"day": [D1], "n": [1]}, "2024-01-01")
    write({"day": [D2], "n": [2]}, "2024-01-02")
    write(empty, "2024-01-02")
    assert stored() == [(D1, 1)] and len(read("2024-01-02")) == 0


@pytest.mark.parametrize("blank", [None, float("nan")])
@pytest.mark.parametrize("later", ["text", 2])
def test_a_column_of_nulls_takes_its_first_values(blank, later):
    write(pd.DataFrame({"day": [D1], "note": [blank]}), "2024-01-01")
    write(pd.DataFrame({"day": [D2], "note": [later]}), "2024-01-02")
    write(pd.DataFrame({"day": [D3], "note": [blank]}), "2024-01-03")
    assert stored() == [(D1, None), (D2, later), (D3, None)]


def test_odd_keys_stay_text(tmp_path):
    keys = [
        "0.1",
        "0.2",
        "a/b",
        "A",
        "a",
        "it's",
        str(tmp_path / "outside"),
        "../up",
        "x' OR 'a' = 'a",
        "a\\",
        '"',
    ]
    definition = Parts.static_(keys)
    for _ in range(2):
        for number, key in enumerate(keys):
            write({"day": [key], "n": [number]}, key, definition)
    assert [read(key, definition)["n"].to_pylist() for key in keys] == [
        [n] for n in range(len(keys))
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["lake"]


def test_keys_in_numbers_timestamps_and_several_dimensions():
    definition = Parts.multi(
        {"hour": Parts.hourly("2024-01-01", "2024-01-02"), "shop": Parts.static_(["1", "2", "01"])}
    )
    metadata = {"delta/partition_expr": '{"hour": "At Time", "shop": "shop"}'}

    def put(hour, shop, n):
        frame = pd.DataFrame(
            {"At Time": [pd.Timestamp(2024, 1, 1, hour, 30)], "n": [n], "shop": [int(shop)]}
        )
        write(frame, {"hour": f"2024-01-01T0{hour}:00", "shop": shop}, definition, metadata)

    for arguments in ((1, "1", 0), (2, "1", 2), (1, "2", 3), (1, "1", 1)):
        put(*arguments)
    with pytest.raises(StorageError, match="'01' is no value of 'shop'"):
        put(1, "01", 9)
    keys = ["hour=2024-01-01T01:00|shop=2", "hour=2024-01-01T02:00|shop=1"]
    assert sorted(read(keys, definition, partition_expr=metadata["delta/partition_expr"]).n) == [
        2,
        3,
    ]
    assert len(stored()) == 3


MERGED = {
    "upsert": [(1, "old"), (2, "new"), (3, "new")],
    "update_only": [(1, "old"), (2, "new")],
    "deduplicate_insert": [(1, "old"), (2, "old"), (3, "new")],
    "replace_delete_unmatched": [(2, "new"), (3, "new")],
    "append": [(1, "old"), (2, "new"), (2, "old"), (3, "new")],
    "ignore": [(1, "old"), (2, "old")],
    "overwrite": [(2, "new"), (3, "new")],
}


@pytest.mark.parametrize("mode", MERGED)
@pytest.mark.parametrize("key", [None, "2024-01-02"])
def test_modes(mode, key):
    settings = {"mode": mode}
    if mode not in ("append", "ignore", "overwrite"):
        settings = {
            "mode": "merge",
            "merge_config": rs.MergeConfig(mode, "new.id = old.id", "new", "old"),
        }
    other = [(D1, 2, "other"), (D1, 7, "other")] if key else []
    if key:
        write({"day": [D1, D1], "id": [2, 7], "v": ["other"] * 2}, "2024-01-01")
    write({"day": [D2, D2], "id": [1, 2], "v": ["old"] * 2}, key)
    write({"day": [D2, D2], "id": [2, 3], "v": ["new"] * 2}, key, **settings)
    assert stored() == other + [(D2, *row) for row in MERGED[mode]]


def test_kinds_of_frame_and_what_metadata_overrides():
    write(
        pd.DataFrame(
            {"n": pd.array([200], "uint8"), "k": pd.Categorical(["x"])}, pd.Index(["r"], name="row")
        )
    )
    assert read().to_dict("records") == [{"row": "r", "n": 200, "k": "x"}]
    write(pl.LazyFrame({"other": [1], "more": [2]}), table_config={"delta.appendOnly": "false"})
    assert isinstance(read(), pl.LazyFrame) and isinstance(read(hint=pa.Table | None), pa.Table)
    write(pa.table({"other": [3], "more": [4]}), metadata={"delta/mode": "append"})
    assert sorted(read(hint=pd.DataFrame, columns="more").to_dict("list")["more"]) == [2, 4]
    assert read(version="0", columns='["n"]').to_dict("list") == {"n": [200]}
    with pytest.raises(StorageError, match="its table exists"):
        write({"n": [1]}, mode="error")
    write({"n": [1]}, mode="create_or_replace")
    assert stored() == [(1,)]
    with pytest.raises(ConfigurationError, match="Did you mean 'delta/mode'"):
        write({"n": [1]}, metadata={"delta/mod": "append"})


def test_a_users_own_action_can_find_its_rows():
    handler, metadata = rs.DeltaIOHandler("lake"), {"delta/partition_expr": "day"}
    for day in (datetime(2024, 1, 1, 23), datetime(2024, 1, 2)):
        write({"day": [day], "n": [1]}, day.date())
    predicate = handler.partition_predicate(metadata, rs.PartitionContext(["2024-01-01"], DAYS))
    DeltaTable(handler.asset_table_uri("t", metadata)).delete(predicate)
    assert stored() == [(datetime(2024, 1, 2), 1)]


def test_without_the_library_the_error_says_what_to_install():
    source = "import sys; sys.modules['deltalake'] = None; import rivers as rs; rs.DeltaIOHandler"
    assert (
        "pip install '.[delta]'"
        in subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stderr
    )


def test_a_merge_keeps_the_columns_that_its_frame_lacks():
    write({"id": [1], "name": ["ann"], "score": [1]})
    write(
        {"id": [1], "score": [2]},
        mode="merge",
        schema_mode="merge",
        merge_config=rs.MergeConfig("upsert", "s.id = t.id"),
    )
    assert stored() == [(1, "ann", 2)]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([float("nan")], [True]),
        ([[]], [["a"]]),
        ([Decimal("1.50")], [Decimal("12.50")]),
        (pd.array([None], "Int64"), [2**53 + 1]),
    ],
)
def test_the_first_day_does_not_narrow_what_later_ones_may_hold(first, later):
    write(pd.DataFrame({"day": [D1], "v": first}), "2024-01-01")
    write(pd.DataFrame({"day": [D2], "v": later}).set_index("day", drop=False), "2024-01-02")
    assert read().set_index("day").v[D2] == later[0] and len(stored()) == 2


def test_rows_that_were_never_made_or_were_replaced_do_not_pass_for_current():
    storage, days = rs.Storage.memory(), Parts.daily("2024-01-01", "2024-01-03")

    def build(partitions):
        def t(ctx):
            return pa.table(
                {"day": [ctx.partition_key if ctx.has_partition_key else "all"], "n": [1]}
            )

        asset = rs.Asset(
            t,
            io_handler=rs.DeltaIOHandler("lake"),
            partitions_def=partitions,
            metadata={"delta/partition_expr": "day"},
        )
        repo = rs.CodeRepository([asset], default_executor=rs.Executor.in_process())
        repo.resolve(storage)
        return repo

    build(days).materialize(partition_key="2024-01-01")
    with pytest.raises(StorageError, match="'2024-01-02' has no value yet"):
        build(days).load_node("t", partition_key="2024-01-02")
    build(None).materialize()
    assert build(days).status()["t"].partitions["2024-01-01"] == "stale"


def test_a_handlers_settings_have_an_effect_or_are_refused():
    def repo_with(**settings):
        class Rows(rs.DeltaAsset):
            io_handler = rs.DeltaIOHandler("tables", **settings)
            materialize = classmethod(lambda cls: pd.DataFrame({"id": [1]}))

        return rs.CodeRepository([Rows], default_executor=rs.Executor.in_process())

    repo_with().materialize()
    with pytest.raises(rs.exceptions.ConfigurationError, match="settings for a merge"):
        repo_with(merge_config=rs.MergeConfig("upsert", "s.id = t.id")).materialize()
    kept = {"delta.logRetentionDuration": "interval 60 days"}
    signed = CommitProperties(custom_metadata={"by": "me"})
    repo = repo_with(mode="append", table_config=kept, commit_properties=signed)
    repo.materialize()
    for verb in ("optimize", "delete"):
        repo.run_action(verb)
        table = DeltaTable("tables/rows")
        (commit,) = table.history(1)
        assert (commit["operation"].lower(), commit["by"]) == (verb, "me")
    assert kept.items() <= table.metadata().configuration.items()
