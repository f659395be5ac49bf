"""Writes one run to history, in batches."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from rivers.events import Event, RunEnd
from rivers.exceptions import ExecutionError
from rivers.fingerprints.fingerprint import Unit
from rivers.fingerprints.past import Stored
from rivers.fingerprints.probes import Evidence
from rivers.fingerprints.secrets import Discretion
from rivers.history.records import to_text
from rivers.history.store import Store

_WRITES = {
    "events": "INSERT INTO events (run, type, step, asset, body) VALUES (?, ?, ?, ?, ?)",
    "outputs": "REPLACE INTO outputs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    "latest": "REPLACE INTO latest VALUES (?, ?, ?, ?)",
    "gone": "DELETE FROM latest WHERE pipeline = ? AND name = ?",
    "results": "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)",
    "disowned": "UPDATE results SET recipe = NULL WHERE run = ? AND step = ?",
    "texts": "INSERT OR IGNORE INTO texts VALUES (?, ?, ?)",
    "rewrites": "REPLACE INTO rewrites VALUES (?, ?, ?)",
    "failures": "REPLACE INTO failures VALUES (?, ?, ?, ?)",
    "recoveries": "DELETE FROM failures WHERE pipeline = ? AND step = ?",
    "ends": "UPDATE runs SET status = ?, end_time = ? WHERE number = ?",
    "slots": "DELETE FROM slots WHERE run = ?",
}


class Recorder:
    def __init__(
        self,
        store: Store,
        run_id: str,
        job: str | None,
        tags: Sequence[tuple[str, str]],
        nodes: Sequence[str],
        *,
        resume: bool,
    ) -> None:
        self._store = store
        self._batch: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._described: set[Unit] = set()
        self._discretion = Discretion()
        self.bytes_in_files = 0
        store.recover()
        with store.database.transaction() as connection:
            earlier = connection.execute(
                "SELECT number, status, pipeline FROM runs WHERE id = ?", (run_id,)
            ).fetchone()
            self._status_before = earlier and earlier[1]
            if earlier is None:
                row = run_id, store.pipeline, job, time.time_ns(), store.presence.name
                self.number: int = connection.execute(
                    "INSERT INTO runs (id, pipeline, job, start_time, owner, tags, nodes, status) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, 'Running') RETURNING number",
                    (*row, to_text(tags), to_text(nodes)),
                ).fetchone()[0]
            elif earlier[1] == "Running" or earlier[2] != store.pipeline or not resume:
                raise ExecutionError(
                    f"There is already a run {run_id!r}. Choose another id or, once that run "
                    "has ended, pass resume=True from the same pipeline."
                )
            else:
                self.number = earlier[0]
                connection.execute(
                    "UPDATE runs SET status = 'Running', end_time = NULL, cancel_requested = 0, "
                    "owner = ? WHERE number = ?",
                    (store.presence.name, self.number),
                )

    def add_event(self, event: Event) -> None:
        fields = vars(event)
        place = fields.get("step"), fields.get("asset")
        self._batch["events"].append((self.number, type(event).__name__, *place, to_text(fields)))
        if isinstance(event, RunEnd):
            self._batch["ends"].append((event.status, event.time, self.number))
            self._batch["slots"].append((self.number,))

    def add_output(self, step: str, stored: Stored) -> None:
        size, inline, file = stored.blob or (None, None, None)
        self.bytes_in_files += size if size and file else 0
        facts = stored.name, stored.version, stored.data_version, stored.is_handled
        self._batch["outputs"].append((self.number, step, *facts, size, file, inline))

    def set_latest(self, name: str, step: str, run: int | None = None) -> None:
        self._batch["latest"].append((self._store.pipeline, name, run or self.number, step))

    def add_result(
        self,
        step: str,
        recipe: str,
        units: Sequence[Unit],
        inputs: Mapping[str, str],
        evidence: Evidence,
    ) -> None:
        makeup = to_text([{unit.label: unit.digest for unit in units}, inputs])
        row = self.number, step, time.time_ns(), recipe, to_text(evidence), makeup
        self._batch["results"].append(row)
        for unit in units:
            if unit not in self._described:
                self._described.add(unit)
                if shown := unit.shown(self._discretion):
                    self._batch["texts"].append((unit.label, unit.digest, shown))

    def add_rewrites(self, evidence: Evidence) -> None:
        for kind, path, after, before in evidence.probes:
            if kind == "database":
                self._batch["rewrites"].append((path, int(after), int(before or 0)))

    def disown_result(self, step: str) -> None:
        """Its outputs stay, but no later run takes them for current."""
        self._batch["disowned"].append((self.number, step))

    def add_failure(self, step: str, recipe: str, error: str) -> None:
        printable = error.encode(errors="backslashreplace").decode()
        self._batch["failures"].append((self._store.pipeline, step, recipe, printable))

    def clear_failure(self, step: str) -> None:
        self._batch["recoveries"].append((self._store.pipeline, step))

    def keep_instances(self, split: str, instances: Collection[str]) -> None:
        """The values of a fan-out's earlier instances are superseded once their items are gone."""
        query = "SELECT name FROM latest WHERE pipeline = ? AND name > ? AND name < ?"
        rows = self._store.database.rows(query, (self._store.pipeline, f"{split}[", f"{split}\\"))
        self._batch["gone"] += [(self._store.pipeline, n) for (n,) in rows if n not in instances]

    def flush(self) -> None:
        if self._batch:
            with self._store.database.transaction() as connection:
                for table, rows in self._batch.items():
                    connection.executemany(_WRITES[table], rows)
            self._batch.clear()

    def withdraw(self) -> None:
        """The run was refused before it began."""
        self._store.sweep(self.number)
        if self._status_before:
            query = "UPDATE runs SET status = ?, end_time = ? WHERE number = ?"
            self._store.database.rows(query, (self._status_before, time.time_ns(), self.number))
        else:
            self._store.database.rows("DELETE FROM runs WHERE number = ?", (self.number,))

    def abandon(self) -> None:
        """The run's end was not written. It is marked as failed at the next chance."""
        self._store.abandoned.add(self.number)

    def finished_steps(self) -> set[str]:
        query = "SELECT step FROM events WHERE run = ? AND type = 'StepSuccess'"
        return {step for (step,) in self._store.database.rows(query, (self.number,))}

    def is_cancel_requested(self) -> bool:
        query = "SELECT cancel_requested FROM runs WHERE number = ?"
        return bool(self._store.database.rows(query, (self.number,))[0][0])

    def claim(self, step: str, needs: Mapping[str, int], limits: Mapping[str, int]) -> str | None:
        """Takes slots, in competition with every run on this storage, or names a full pool."""
        with self._store.database.transaction() as connection:
            held = dict(connection.execute("SELECT pool, sum(amount) FROM slots GROUP BY pool"))
            for pool, amount in needs.items():
                if held.get(pool, 0) + amount > limits[pool]:
                    return pool
            rows = [(pool, amount, self.number, step) for pool, amount in needs.items()]
            connection.executemany("INSERT INTO slots VALUES (?, ?, ?, ?)", rows)
        return None

    def release(self, step: str) -> None:
        self._store.database.rows(
            "DELETE FROM slots WHERE run = ? AND step = ?", (self.number, step)
        )
