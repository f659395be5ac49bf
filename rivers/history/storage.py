"""The public face of history: open it, and ask it questions."""

from __future__ import annotations

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from rivers.definitions.compute import parse_quantity
from rivers.definitions.record import OutputDef
from rivers.events import Event, Printed, RunStatus
from rivers.exceptions import ConfigurationError, StorageError
from rivers.history.agenda import Agenda, TickRecord
from rivers.history.records import (
    AssetRecord,
    RunRecord,
    StepLogs,
    StoredEvent,
    read_event,
    read_key,
    to_text,
)
from rivers.history.store import Store
from rivers.partitions.keys import (
    KeyLike,
    MultiKey,
    PartitionKey,
    checked_keys,
    key_from,
    name_at,
    texts_of,
)
from rivers.spelling import suggest

_TEMPORARY_LIMIT = 1_000_000_000
_RUNS = """
    SELECT id, job, status, start_time, end_time, tags, nodes, part, action, priority, launched_by
    FROM runs
"""
_EVENTS = """
    SELECT coalesce(leg, runs.id), type, body, events.part
    FROM events CROSS JOIN runs ON number = events.run
"""
_IS_FACT = "events.step IS NOT NULL AND type NOT IN ('Printed', 'Displayed', 'Partitioned')"
_OF_RUN = "(events.run = (SELECT number FROM runs WHERE id = :run) OR leg = :run)"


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

    def get_runs(
        self, limit: int = 100, status: str | None = None, *, whole_backfills: bool = False
    ) -> list[RunRecord]:
        """The newest first. A backfill is listed as its runs or, if so asked, as one."""
        if status is not None and status not in get_args(RunStatus):
            raise ConfigurationError(
                f"{status!r} is no run status. {suggest(status, get_args(RunStatus))}"
            )
        self.store.recover()
        index = "INDEXED BY runs_by_status WHERE status =" if status else "WHERE NULL IS"
        rows = self._rows(
            f"{_RUNS} {index} ? AND pipeline = ? "
            "AND (details IS NULL OR (parent IS NULL) = ?) ORDER BY number DESC LIMIT ?",
            (status, self.store.pipeline, whole_backfills, limit),
        )
        return [_run_record(row) for row in rows]

    def get_events_for_run(self, run_id: str) -> list[StoredEvent]:
        """In the order that they happened."""
        query = f"{_EVENTS} WHERE {_OF_RUN} AND {_IS_FACT} ORDER BY events.id"
        return _stored(self._rows(query, {"run": run_id}))

    def get_events_for_asset(self, name: str, limit: int = 100) -> list[StoredEvent]:
        """The newest first."""
        pipeline = self.store.pipeline
        query = "SELECT step FROM assets WHERE pipeline = ? AND name = ?"
        found = []
        # An action's step is named after the output, and that of a multi asset is not.
        for step in {name, *(step for (step,) in self._rows(query, (pipeline, name)))}:
            for which in (
                "step = :step",
                "step > :step || '@' AND step < :step || 'A' AND events.part IS NOT NULL",
            ):
                found += self._rows(
                    f"{_EVENTS} WHERE {which} AND pipeline = :pipeline AND {_IS_FACT} "
                    "AND coalesce(asset, :name) = :name "
                    "ORDER BY events.run DESC, events.id DESC LIMIT :limit",
                    {"step": step, "pipeline": pipeline, "name": name, "limit": limit},
                )
        return sorted(_stored(found), key=lambda event: -event.timestamp)[:limit]

    def get_latest_materialization(
        self, name: str, partition: KeyLike | None = None
    ) -> StoredEvent | None:
        """With no partition, that of a partitioned asset is the last of any."""
        event = self._latest(name, partition)
        return event if event and event.event_type == "Materialization" else None

    def _latest(self, name: str, partition: KeyLike | None = None) -> StoredEvent | None:
        stored_as = name if partition is None else name_at(name, texts_of(partition)[0])
        query = f"""
            {_EVENTS} WHERE (step, run) = (
                SELECT coalesce(renewed_by, step), coalesce(renewed_in, run) FROM latest
                WHERE pipeline = :pipeline AND name >= :low AND name < :high
                AND (name = :low OR name > :low || '@') ORDER BY 2 DESC, name DESC LIMIT 1
            ) AND asset = :name ORDER BY events.id DESC LIMIT 1
        """
        high = stored_as + ("A" if partition is None else "\1")
        bounds = {"pipeline": self.store.pipeline, "low": stored_as, "high": high, "name": name}
        return next(iter(_stored(self._rows(query, bounds))), None)

    def get_materialized_partitions(self, name: str) -> list[PartitionKey]:
        """In the order of their text."""
        keys, last = self.store.recorded_keys(name), self._latest(name)
        is_multi = isinstance(last and last.partition_key, MultiKey)
        return [key_from([key], is_multi=is_multi and "=" in key) for key in keys]

    def get_ticks(self, name: str, limit: int = 100) -> list[TickRecord]:
        """Of a schedule, a sensor or `conditions`, newest first."""
        return Agenda(self.store).ticks(name, limit)

    def add_dynamic_partitions(self, name: str, keys: Sequence[str]) -> None:
        rows = [(self.store.pipeline, name, key) for key in checked_keys(keys)]
        with self.store.database.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO dynamic_keys VALUES (?, ?, ?)", rows)

    def get_dynamic_partitions(self, name: str) -> list[str]:
        """In the order that they were added."""
        return self.store.dynamic_keys(name)

    def has_dynamic_partition(self, name: str, key: str) -> bool:
        query = "SELECT 1 FROM dynamic_keys WHERE pipeline = ? AND name = ? AND key = ?"
        return bool(self._rows(query, (self.store.pipeline, name, key)))

    def delete_dynamic_partition(self, name: str, key: str) -> None:
        """What was stored for it stays, and stands again if the key is added again."""
        query = "DELETE FROM dynamic_keys WHERE pipeline = ? AND name = ? AND key = ?"
        self._rows(query, (self.store.pipeline, name, key))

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
        if step is None:
            query = f"SELECT type, body FROM events WHERE {_OF_RUN} ORDER BY id"
        else:
            query = (
                "SELECT type, body FROM events WHERE step = :step AND run = "
                "(SELECT coalesce(parent, number) FROM runs WHERE id = :run) ORDER BY id"
            )
        rows = self._rows(query, {"run": run_id, "step": step})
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
        """Stops a run, whichever process it is in. One of a backfill's stops all of that."""
        self._rows(
            "UPDATE runs SET status = 'Canceled', end_time = ? WHERE id = ? AND status = 'Queued'",
            (time.time_ns(), run_id),
        )
        if not self._rows(
            "UPDATE runs SET cancel_requested = 1 WHERE number = "
            "(SELECT coalesce(parent, number) FROM runs WHERE id = ?) RETURNING 1",
            (run_id,),
        ):
            raise StorageError(f"There is no run {run_id!r} to cancel. See get_runs().")


def _run_record(row: Any) -> RunRecord:
    run_id, job, status, start, end, tags, nodes, partition, *rest = row
    pairs = [(key, value) for key, value in json.loads(tags)]
    return RunRecord(
        run_id, job, status, start, end, pairs, json.loads(nodes), read_key(partition), *rest
    )


def _stored(rows: list[Any]) -> list[StoredEvent]:
    return [
        StoredEvent.of(run_id, read_event(kind, body), part) for run_id, kind, body, part in rows
    ]
