"""`stores/` has a store as each format version wrote it. Every one must keep opening, whole."""

import dataclasses
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import rivers as rs

STORES = Path(__file__).with_name("stores")


@dataclasses.dataclass
class Point:
    x: int


def restored(saved):
    shutil.copytree(saved / "values", "store/values")
    with closing(sqlite3.connect("store/history.sqlite")) as connection:
        connection.executescript((saved / "history.sql").read_text())
    return "store"


@pytest.mark.parametrize("saved", sorted(STORES.iterdir()), ids=lambda path: path.name)
def test_a_store_keeps_opening(saved, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Point", Point, raising=False)
    repo = rs.CodeRepository([rs.Asset(lambda: 0, name=name) for name in ("small", "large")])
    repo.resolve(rs.Storage.embedded(restored(saved)))
    assert repo.load_node("small") == {"point": Point(3)}
    assert repo.load_node("large").tolist() == list(range(2500))
    (run,) = repo.storage.get_runs()
    assert (run.run_id, run.status, run.tags) == ("first", "Failure", [("team", "x")])
    made = repo.storage.get_latest_materialization("small")
    assert (made.data_version, made.metadata) == ("v1", {"rows": rs.MetadataValue.int(1)})
    assert repo.storage.get_run_logs("first") == [rs.StepLogs("small", "hello\n")]
    assert (
        "ZeroDivisionError"
        in repo.storage.get_events_for_asset("broken")[0].metadata["error"].value
    )
    assert repo.materialize(only_stale=True).materialized_assets == ["small", "large"]


def test_partitions_backfills_and_ticks_keep_opening():
    storage = rs.Storage.embedded(restored(STORES / "format2"), "keys")
    sites = rs.PartitionsDefinition.dynamic("sites")
    repo = rs.CodeRepository([rs.Asset(lambda: 0, name="site", partitions_def=sites)])
    repo.resolve(storage)
    assert repo.load_node("site") == {"a": "A", "b": "B"}
    (tick,) = storage.get_ticks("watch")
    assert repo.get_backfill(tick.run_ids[0]).completed_partitions == 2
