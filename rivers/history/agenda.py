"""What the daemon keeps: its switches, cursors, ticks and queue, and which daemon is active.

A tick is written in one transaction with its runs, its run keys and its cursor. So whenever a
daemon dies, the tick has either not happened, or its runs are in the queue.
"""

import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rivers.history.presence import Presence
from rivers.history.recorder import insert_run
from rivers.history.records import RunFacts, to_text
from rivers.history.store import Store

CONDITIONS = "conditions"
"""The name that all automation conditions share, for their switch and their ticks."""
TICKS_KEPT = 100


@dataclass(frozen=True)
class TickRecord:
    name: str
    timestamp: int
    status: Literal["Success", "Skipped", "Failed"]
    message: str = ""
    run_ids: list[str] = field(default_factory=list)
    logs: str = ""


class Position(NamedTuple):
    is_on: bool | None = None
    """None until someone has used its switch."""
    last_time: float | None = None
    cursor: str | None = None


class Launch(NamedTuple):
    run: RunFacts
    nodes: Sequence[str]
    request: dict[str, Any]
    run_key: str | None = None


class Waiting(NamedTuple):
    id: str
    status: str
    tags: list[tuple[str, str]]
    nodes: list[str]
    launched_by: str
    request: dict[str, Any] | None


class Agenda:
    def __init__(self, store: Store) -> None:
        self._store, self._pipeline, self._rows = store, store.pipeline, store.database.rows

    def active_daemon(self) -> str | None:
        rows = self._rows("SELECT owner FROM daemons WHERE pipeline = ?", (self._pipeline,))
        return rows[0][0] if rows and not self._store.presence.is_gone(rows[0][0]) else None

    def take_over(self, presence: Presence) -> bool:
        """Unless another daemon is alive."""
        if (owner := self.active_daemon()) is not None:
            return owner == presence.name
        with self._store.database.transaction() as connection:
            if is_free := self.active_daemon() is None:
                connection.execute(
                    "REPLACE INTO daemons VALUES (?, ?)", (self._pipeline, presence.name)
                )
        return is_free

    def positions(self) -> dict[str, Position]:
        query = "SELECT name, is_on, last_time, cursor FROM automations WHERE pipeline = ?"
        rows = self._rows(query, (self._pipeline,))
        return {name: Position(None if on is None else bool(on), *rest) for name, on, *rest in rows}

    def set(self, name: str, **columns: object) -> None:
        changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
        self._rows(
            f"INSERT INTO automations (pipeline, name, {', '.join(columns)}) "
            f"VALUES (?, ?{', ?' * len(columns)}) "
            f"ON CONFLICT (pipeline, name) DO UPDATE SET {changes}",
            (self._pipeline, name, *columns.values()),
        )

    def commit(
        self, tick: TickRecord, launches: Sequence[Launch] = (), **position: object
    ) -> TickRecord:
        with self._store.database.transaction() as connection:
            new = [each for each in launches if self._is_new(connection, tick.name, each.run_key)]
            for run, nodes, request, _ in new:
                number = insert_run(connection, self._store, run, nodes, "Queued")
                query = "UPDATE runs SET request = ? WHERE number = ?"
                connection.execute(query, (to_text(request), number))
            tick.run_ids.extend(each.run.id for each in new)
            self._add(connection, tick)
            if position:
                self.set(tick.name, **position)
        return tick

    def has_launched(self, name: str, key: str | None) -> bool:
        query = "SELECT 1 FROM run_keys WHERE pipeline = ? AND name = ? AND key = ?"
        return key is not None and bool(self._rows(query, (self._pipeline, name, key)))

    def _is_new(self, connection: sqlite3.Connection, name: str, key: str | None) -> bool:
        query = "INSERT OR IGNORE INTO run_keys VALUES (?, ?, ?)"
        return key is None or bool(connection.execute(query, (self._pipeline, name, key)).rowcount)

    def _add(self, connection: sqlite3.Connection, tick: TickRecord) -> None:
        """A tick that only repeats the last takes its place, so idling pushes nothing out."""
        place = (self._pipeline, tick.name)
        facts = (tick.status, tick.message, to_text(tick.run_ids))
        own = "FROM ticks WHERE pipeline = ? AND name = ?"
        connection.execute(
            f"DELETE FROM ticks WHERE id = (SELECT max(id) {own}) "
            "AND (status, message, runs) = (?, ?, ?)",
            (*place, *facts),
        )
        row = *place, tick.timestamp, *facts, tick.logs
        connection.execute("INSERT INTO ticks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
        connection.execute(
            f"DELETE {own} AND id <= "
            f"(SELECT id {own} ORDER BY id DESC LIMIT 1 OFFSET {TICKS_KEPT})",
            place * 2,
        )

    def ticks(self, name: str, limit: int) -> list[TickRecord]:
        rows = self._rows(
            "SELECT time, status, message, runs, logs FROM ticks WHERE pipeline = ? AND name = ? "
            "ORDER BY id DESC LIMIT ?",
            (self._pipeline, name, limit),
        )
        return [
            TickRecord(name, at, status, message, json.loads(runs), logs)
            for at, status, message, runs, logs in rows
        ]

    def unfinished(self) -> list[Waiting]:
        """The runs that are going, and then the queue in its order."""
        self._store.recover()
        rows = self._rows(
            "SELECT id, status, tags, nodes, launched_by, request "
            "FROM runs INDEXED BY runs_by_status "
            "WHERE status IN ('Queued', 'Running') AND pipeline = ? AND parent IS NULL "
            "ORDER BY status DESC, priority DESC, number",
            (self._pipeline,),
        )
        return [
            Waiting(
                run,
                status,
                [*map(tuple, json.loads(tags))],
                json.loads(nodes),
                by,
                json.loads(asked or "null"),
            )
            for run, status, tags, nodes, by, asked in rows
        ]

    def give_up(self, run_id: str) -> bool:
        query = (
            "UPDATE runs SET status = 'Failure', end_time = ? WHERE id = ? AND status = 'Queued'"
        )
        return bool(self._rows(f"{query} RETURNING 1", (time.time_ns(), run_id)))
