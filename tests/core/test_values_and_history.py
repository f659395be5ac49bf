import json
import os
import sqlite3
import stat
import sys
import threading
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from obstore.store import LocalStore, MemoryStore

import rivers as rs
from rivers import exceptions
from rivers.io_handlers import BaseIOHandler, InMemoryIOHandler, PickleIOHandler


class JsonFiles(BaseIOHandler):
    suffix: str = ".json"

    def handle_output(self, context, obj):
        told = [context.asset_metadata, context.type_hint.__name__, list(context.output_metadata)]
        Path(context.asset_name + self.suffix).write_text(json.dumps([obj, *told]))
        context.add_output_metadata({"format": "json"})
        context.register_data_version("by handler")

    def load_input(self, context):
        stored = json.loads(Path(f"{context.asset_name}.json").read_text())
        hint = context.type_hint.__name__
        return [*stored, context.downstream_asset, context.asset_metadata, hint, self.suffix]


def test_a_handler_is_told_about_what_it_stores_and_loads(form, repository):
    @form.single(io_handler="files", metadata={"table": "t"})
    def source() -> int:
        return rs.Output(1, metadata={"rows": 1})

    override = rs.AssetDef.input("source", io_handler=JsonFiles(suffix="!"), metadata={"only": "a"})

    @form.single(deps=[override])
    def reader(source: list):
        return source

    files = JsonFiles()
    repo = repository(source, reader, resources={"files": files})
    repo.materialize()
    stored = [1, {"table": "t"}, "int", ["rows"]]
    assert repo.load_node("reader") == [*stored, "reader", {"table": "t", "only": "a"}, "list", "!"]
    assert repo.load_node("source", type_hint=str) == [
        *stored,
        None,
        {"table": "t"},
        "str",
        ".json",
    ]
    made = repo.storage.get_latest_materialization("source")
    assert (set(made.metadata), made.data_version) == ({"rows", "format"}, "by handler")
    assert (repo.io_handler_for_output("source"), repo.io_handler_for_output("reader")) == (
        files,
        None,
    )


def test_a_materialization_never_reaches_the_handler(form, repository):
    @form.single(io_handler=JsonFiles())
    def self_stored():
        return rs.Materialization(metadata={"rows": 2}, data_version="v2")

    repo = repository(self_stored)
    repo.materialize()
    assert not Path("self_stored.json").exists()
    assert repo.storage.get_latest_materialization("self_stored").data_version == "v2"


@pytest.mark.parametrize(
    "make",
    [
        InMemoryIOHandler,
        lambda: PickleIOHandler("folder"),
        lambda: PickleIOHandler(LocalStore("folder", mkdir=True), prefix="a/b"),
        lambda: PickleIOHandler(MemoryStore()),
    ],
)
def test_the_built_in_handlers_keep_odd_names_apart_and_inside(repository, make, tmp_path):
    handler, names = make(), ["a", "A", "../up", "/abs", "a/b", "é ."]
    repo = repository(
        *(rs.Asset(lambda ctx: ctx.asset_name, name=n, io_handler=handler) for n in names)
    )
    with pytest.raises(exceptions.StorageError, match="Materialize it"):
        repo.load_node("a")
    repo.materialize()
    assert [repo.load_node(name) for name in names] == names
    assert {path.name for path in tmp_path.iterdir()} <= {"folder"}


def test_what_cannot_be_pickled_needs_the_memory_handler(repository):
    with pytest.raises(
        exceptions.StorageError, match=r"lock: .*cannot be pickled.*InMemoryIOHandler"
    ):
        repository(rs.Asset(lambda: threading.Lock(), name="lock")).materialize()
    kept = rs.Asset(lambda: threading.Lock(), name="lock", io_handler=InMemoryIOHandler())
    repo = repository(kept, rs.Asset(lambda lock: lock.locked(), name="is_locked"))
    repo.materialize()
    assert repo.load_node("is_locked") is False


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("rows", [0, 3, 700_000])
def test_frames_come_back_whole_after_a_reopening(library, rows, tmp_path):
    def frame():
        return library(
            {"n": list(range(rows)), "word": ["a", "é", None] * (rows // 3) + ["z"] * (rows % 3)}
        )

    for materialize in (True, False):
        repo = rs.CodeRepository([rs.Asset(frame)])
        repo.resolve(rs.Storage.embedded(tmp_path / "store"))
        if materialize:
            repo.materialize()
        assert repo.load_node("frame").equals(frame())
        repo.storage.close()


def test_history_answers_its_queries(form, repository):
    @form.multi("a", "b", tags=["t"], kinds="k", group="g", code_version="1")
    def pair():
        print("out")
        print("err", file=sys.stderr)
        return {"a": rs.Output(1, data_version="va"), "b": 2}

    repo = repository(
        pair, rs.Asset(lambda a: a, name="reader"), rs.Asset(lambda: 1 / 0, name="bad")
    )
    good = repo.materialize(["a", "b", "reader"], tags={"team": "x"}).run_id
    bad = repo.materialize(["bad"], raise_on_error=False).run_id
    storage = repo.storage
    assert [(run.run_id, run.status) for run in storage.get_runs()] == [
        (bad, "Failure"),
        (good, "Success"),
    ]
    assert [run.run_id for run in storage.get_runs(status="Success")] == [good]
    assert (len(storage.get_runs(limit=1)), storage.get_run("unknown")) == (1, None)
    run = storage.get_run(good)
    assert run.tags == [("team", "x")] and 10**18 < run.start_time <= run.end_time
    assert [e.event_type for e in storage.get_events_for_run(bad)] == ["StepStart", "StepFailure"]
    assert [e.event_type for e in storage.get_events_for_asset("a")] == [
        "StepSuccess",
        "Materialization",
        "StepStart",
    ]
    assert storage.get_latest_materialization("reader").input_data_versions == [("a", "va")]
    assert storage.get_run_logs(good) == [rs.StepLogs("pair", "out\n", "err\n", "")]
    record = storage.get_asset_record("a")
    assert (record.tags, record.kinds, record.group, record.code_version) == (
        ["t"],
        ["k"],
        "g",
        "1",
    )
    assert (record.last_run_id, record.last_data_version) == (good, "va")
    assert [(r.asset_key, r.last_run_id) for r in storage.get_asset_records()][1:3] == [
        ("b", good),
        ("bad", None),
    ]


def test_every_kind_of_metadata_survives_storage(repository):
    m = rs.MetadataValue
    facts = [
        *(m.text("t"), m.int(1), m.float_(1.5), m.bool_(True), m.url("https://example.org")),
        *(m.path(Path("p")), m.json({"a": 1}), m.md("# h"), m.timestamp(datetime(2020, 1, 1))),
        *(m.null(), m.bytes(9), m.duration(timedelta(minutes=1)), m.sql("SELECT 1", "duckdb")),
        *(
            m.code_block("x", "python"),
            m.image("data:,"),
            m.percentage(0.5),
            m.list_([1, m.md("x")]),
        ),
        *(m.date_range(date(2020, 1, 1), datetime(2020, 2, 1)), m.data_version("v")),
        m.schema(pa.schema([("n", pa.int64())])),
    ]
    given = {str(index): fact for index, fact in enumerate(facts)}
    repo = repository(rs.Asset(lambda: rs.Output(1, metadata=given), name="facts"))
    repo.materialize()
    assert repo.storage.get_latest_materialization("facts").metadata == given
    assert len(set(map(type, facts))) == 20 and isinstance(facts[7], m.Markdown)
    assert facts[16].raw_value() == [1, "x"]
    for bad in (
        lambda: rs.Output(1, metadata={"k": object()}),
        lambda: m.int("1"),
        lambda: m.json("{"),
    ):
        with pytest.raises(exceptions.InvalidMetadataError):
            bad()


def test_a_store_is_private_and_ignored_by_git_and_a_temporary_one_goes(tmp_path):
    rs.Storage.embedded(tmp_path / "store").close()
    assert (tmp_path / "store" / ".gitignore").read_text() == "*\n"
    assert os.name != "posix" or stat.S_IMODE((tmp_path / "store").stat().st_mode) == 0o700
    temporary = rs.Storage.memory()
    temporary.close()
    assert not temporary.store.folder.exists()


def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    folder = tmp_path / "store"
    rs.Storage.embedded(folder).close()
    with closing(sqlite3.connect(folder / "history.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 999")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = contents()
    with pytest.raises(exceptions.StorageError, match=r"format 999.*Upgrade rivers"):
        rs.Storage.embedded(folder)
    assert contents() == before


def test_superseded_values_are_evicted_and_current_ones_never(tmp_path):
    def repo_for(pipeline):
        repo = rs.CodeRepository([rs.Asset(lambda: os.urandom(100_000), name="noise")])
        repo.resolve(rs.Storage.embedded(tmp_path / "store", pipeline, store_limit="250kB"))
        return repo

    quiet, busy = repo_for("quiet"), repo_for("busy")
    quiet.materialize()
    kept = quiet.load_node("noise")
    for _ in range(8):
        busy.materialize()
    files = [path for path in (tmp_path / "store" / "values").rglob("*") if path.is_file()]
    assert len(files) == 4
    assert quiet.load_node("noise") == kept != busy.load_node("noise")


@pytest.mark.parametrize("rows", [0, 2, 20_000])
def test_a_polars_frame_comes_back_with_its_types(repository, rows):
    frame = pl.DataFrame(
        {
            "grade": pl.Series(["b", None], dtype=pl.Enum(["b", "a"])),
            "kind": pl.Series(["x", "y"], dtype=pl.Categorical),
            "at": pl.Series([datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
            "parts": [[{"n": 1}], []],
        }
    ).sample(rows, with_replacement=True, seed=0)
    repo = repository(
        rs.Asset(lambda: frame, name="made"), rs.Asset(lambda made: made, name="read")
    )
    repo.materialize()
    loaded = repo.load_node("read")
    assert (loaded.schema, loaded.to_dicts()) == (frame.schema, frame.to_dicts())


def test_a_large_value_that_was_superseded_can_still_be_restored(repository):
    def repo_with(fill):
        large = rs.Asset(lambda: np.full(5_000_000, fill), name="large")
        repo = repository(large)
        repo.resolve(rs.Storage.embedded("store"))
        return repo

    for fill, is_made in ((1.0, True), (2.0, True), (1.0, False)):
        repo = repo_with(fill)
        assert bool(repo.materialize(only_stale=True).materialized_assets) == is_made
        assert repo.load_node("large").sum() == 5_000_000 * fill
