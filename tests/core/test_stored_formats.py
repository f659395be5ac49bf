"""`stores/` has a store as each format version wrote it. Every one must keep opening, whole."""

import dataclasses
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import rivers as rs


@dataclasses.dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    "saved", sorted(Path(__file__).with_name("stores").iterdir()), ids=lambda path: path.name
)
def test_a_store_keeps_opening(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Point", Point, raising=False)
    shutil.copytree(saved / "values", tmp_path / "store" / "values")
    with closing(sqlite3.connect(tmp_path / "store" / "history.sqlite")) as connection:
        connection.executescript((saved / "history.sql").read_text())
    repo = rs.CodeRepository([rs.Asset(lambda: 0, name=name) for name in ("small", "large")])
    repo.resolve(rs.Storage.embedded(tmp_path / "store"))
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
