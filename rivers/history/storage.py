"""The public face of history: open it, and ask it questions."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from rivers.definitions.compute import parse_quantity
from rivers.definitions.record import OutputDef
from rivers.events import Event, Printed, RunStatus
from rivers.exceptions import ConfigurationError, StorageError
from rivers.history.records import (
    AssetRecord,
    RunRecord,
    StepLogs,
    StoredEvent,
    read_event,
    to_text,
)
from rivers.history.store import Store
from rivers.spelling import suggest

_TEMPORARY_LIMIT = 1_000_000_000
_RUNS = "SELECT id, job, status, start_time, end_time, tags, nodes FROM runs"
_EVENTS = "SELECT runs.id, type, body FROM events CROSS JOIN runs ON number = events.run"
_IS_FACT = "events.step IS NOT NULL AND type NOT IN ('Printed', 'Displayed')"


class Storage:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._described: dict[str, tuple[object, ...]] = {}
        self._rows = store.database.rows

    @staticmethod
    def memory() -> Storage:
        """History in memory and values in a temporary folder. Both go when it is closed."""
        return Storage(Store(None, "default", _TEMPORARY_LIMIT))

    @staticmethod
    def embedded(
        path: str | os.PathLike[str], pipeline: str = "default", store_limit: str | int = "10 GB"
    ) -> Storage:
        """History and values in a folder. Each pipeline has its own runs and latest values."""
        limit = parse_quantity(store_limit)
        if limit is None:
            raise ConfigurationError(f"store_limit is {store_limit!r}. Give a size, such as 10GB.")
        return Storage(Store(Path(path).expanduser().absolute(), pipeline, int(limit)))

    def close(self) -> None:
        self.store.close()

    def get_run(self, run_id: str) -> RunRecord | None:
        self.store.recover()
        return next(map(_run_record, self._rows(f"{_RUNS} WHERE id = ?", (run_id,))), None)

    def get_runs(self, limit: int = 100, status: str | None = None) -> list[RunRecord]:
        """The newest first."""
        if status is not None and status not in get_args(RunStatus):
            raise ConfigurationError(
                f"{status!r} is no run status. {suggest(status, get_args(RunStatus))}"
            )
        self.store.recover()
        rows = self._rows(
            f"{_RUNS} WHERE pipeline = ? AND status = coalesce(?, status) "
            "ORDER BY number DESC LIMIT ?",
            (self.store.pipeline, status, limit),
        )
        return [_run_record(row) for row in rows]

    def get_events_for_run(self, run_id: str) -> list[StoredEvent]:
        """In the order that they happened."""
        query = (
            f"{_EVENTS} WHERE events.run = (SELECT number FROM runs WHERE id = ?) "
            f"AND {_IS_FACT} ORDER BY events.id"
        )
        return _stored(self._rows(query, (run_id,)))

    def get_events_for_asset(self, name: str, limit: int = 100) -> list[StoredEvent]:
        """The newest first."""
        pipeline = self.store.pipeline
        step = self._rows(
            "SELECT step FROM assets WHERE pipeline = ? AND name = ?", (pipeline, name)
        )
        query = (
            f"{_EVENTS} WHERE step = ? AND pipeline = ? AND coalesce(asset, ?) = ? AND {_IS_FACT} "
            "ORDER BY events.run DESC, events.id DESC LIMIT ?"
        )
        return _stored(
            self._rows(query, (step[0][0] if step else name, pipeline, name, name, limit))
        )

    def get_latest_materialization(self, name: str) -> StoredEvent | None:
        event = self._latest(name)
        return event if event and event.event_type == "Materialization" else None

    def _latest(self, name: str) -> StoredEvent | None:
        query = (
            f"{_EVENTS} WHERE (step, run) = "
            "(SELECT step, run FROM latest WHERE pipeline = ? AND name = ?) "
            "AND asset = ? ORDER BY events.id DESC LIMIT 1"
        )
        return next(iter(_stored(self._rows(query, (self.store.pipeline, name, name)))), None)

    def get_run_logs(self, run_id: str) -> list[StepLogs]:
        """One entry for each step that wrote anything, its hooks' output included."""
        written: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for event in self.replay(run_id):
            if isinstance(event, Printed):
                written[event.step][event.stream].append(event.text)
        return [
            StepLogs(step, **{stream: "".join(parts) for stream, parts in streams.items()})
            for step, streams in written.items()
        ]

    def replay(self, run_id: str, step: str | None = None) -> list[Event]:
        """The events of a run, or of one of its steps, just as views got them at the time."""
        query = "SELECT type, body FROM events WHERE run = (SELECT number FROM runs WHERE id = ?)"
        if step is None:
            rows = self._rows(f"{query} ORDER BY id", (run_id,))
        else:
            rows = self._rows(f"{query} AND step = ? ORDER BY id", (run_id, step))
        return [read_event(*row) for row in rows]

    def get_asset_record(self, name: str) -> AssetRecord | None:
        query = "SELECT name, settings FROM assets WHERE pipeline = ? AND name = ?"
        rows = self._rows(query, (self.store.pipeline, name))
        return self._asset_record(*rows[0]) if rows else None

    def get_asset_records(self) -> list[AssetRecord]:
        query = "SELECT name, settings FROM assets WHERE pipeline = ? ORDER BY name"
        return [self._asset_record(*row) for row in self._rows(query, (self.store.pipeline,))]

    def _asset_record(self, name: str, settings: str) -> AssetRecord:
        last = self._latest(name)
        made = (
            (last.run_id, last.timestamp, last.data_version, last.input_data_versions)
            if last
            else ()
        )
        return AssetRecord(name, *json.loads(settings), *made)

    def describe_assets(self, outputs: Iterable[tuple[str, OutputDef]]) -> None:
        """Keeps the settings of each output, with the key of its step."""
        described = [
            (o.name, step, o.tags, o.kinds, o.group, o.code_version) for step, o in outputs
        ]
        rows = [
            (self.store.pipeline, entry[0], entry[1], to_text(entry[2:]))
            for entry in described
            if self._described.get(entry[0]) != entry
        ]
        if rows:
            with self.store.database.transaction() as connection:
                connection.executemany("REPLACE INTO assets VALUES (?, ?, ?, ?)", rows)
        self._described.update((entry[0], entry) for entry in described)

    def request_cancellation(self, run_id: str) -> None:
        """Stops a run, whichever process it is in."""
        if not self._rows(
            "UPDATE runs SET cancel_requested = 1 WHERE id = ? RETURNING 1", (run_id,)
        ):
            raise StorageError(f"There is no run {run_id!r} to cancel. See get_runs().")


def _run_record(row: Any) -> RunRecord:
    run_id, job, status, start, end, tags, nodes = row
    pairs = [(key, value) for key, value in json.loads(tags)]
    return RunRecord(run_id, job, status, start, end, pairs, json.loads(nodes))


def _stored(rows: list[Any]) -> list[StoredEvent]:
    return [StoredEvent.of(run_id, read_event(kind, body)) for run_id, kind, body in rows]
