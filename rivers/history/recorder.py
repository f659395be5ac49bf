"""Writes one run to history, in batches."""

import functools
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rivers.events import Event, RunEnd
from rivers.exceptions import ExecutionError
from rivers.fingerprints.fingerprint import Unit
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.past import Stored
from rivers.fingerprints.probes import Evidence
from rivers.fingerprints.secrets import Discretion
from rivers.history.records import LegFacts, RunFacts, to_text, to_texts
from rivers.history.store import SHARED_EVIDENCE, Store
from rivers.history.writes import WRITES, write

Beginning = Literal["new", "resumed", "queued"]
_TAKEN_UP_FROM = {"new": (), "resumed": ("Success", "Failure", "Canceled"), "queued": ("Queued",)}


def insert_run(
    connection: sqlite3.Connection, store: Store, run: RunFacts, nodes: Sequence[str], status: str
) -> int:
    row = *run._replace(tags=to_text(run.tags)), to_text(nodes), status  # type: ignore[arg-type]
    number: int = connection.execute(
        "INSERT INTO runs (id, job, tags, action, part, priority, launched_by, nodes, status, "
        "pipeline, start_time, owner) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number",
        (*row, store.pipeline, time.time_ns(), store.presence.name),
    ).fetchone()[0]
    return number


@functools.lru_cache(maxsize=16)
def _bare_evidence_text(*facts: object) -> str:
    """Most steps touch nothing outside, and have the same."""
    return to_text([(), *facts])


class NewResult(NamedTuple):
    step: str
    time: int
    recipe: str
    units: Sequence[Unit]
    inputs: Mapping[str, str]
    evidence: str


class Recorder:
    def __init__(
        self,
        store: Store,
        run: RunFacts,
        nodes: Sequence[str],
        beginning: Beginning,
        secrets: frozenset[str],
    ) -> None:
        run_id = run.id
        self._store = store
        self._batch: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._events: list[Event] = []
        self._results: list[NewResult] = []
        self._described: set[Unit] = set()
        self._discretion = Discretion(secrets)
        self.bytes_in_files = 0
        self.places: dict[str, tuple[str | None, str | None]] = {}
        """The leg of a backfill, and the partition, of each step that has either."""
        store.recover()
        with store.database.transaction() as connection:
            earlier = connection.execute(
                "SELECT number, status, pipeline FROM runs WHERE id = ?", (run_id,)
            ).fetchone()
            self._status_before = earlier and earlier[1]
            if earlier is None:
                self.number = insert_run(connection, store, run, nodes, "Running")
            elif earlier[2] != store.pipeline or earlier[1] not in _TAKEN_UP_FROM[beginning]:
                raise ExecutionError(
                    f"There is already a run {run_id!r}. Choose another id or, once that run "
                    "has ended, pass resume=True from the same pipeline."
                )
            else:
                self.number = earlier[0]
                connection.execute(
                    "UPDATE runs SET status = 'Running', end_time = NULL, cancel_requested = 0, "
                    "owner = ?, start_time = coalesce(?, start_time) WHERE number = ?",
                    (
                        store.presence.name,
                        time.time_ns() if beginning == "queued" else None,
                        self.number,
                    ),
                )

    def add_event(self, event: Event) -> None:
        self._events.append(event)
        if isinstance(event, RunEnd):
            self._batch["ends"].append((event.status, event.time, self.number))
            self._batch["slots"].append((self.number,))
            self._batch["loose legs"].append((event.time, self.number))

    def add_output(self, step: str, stored: Stored) -> None:
        size, inline, file = stored.blob or (None, None, None)
        self.bytes_in_files += size if size and file else 0
        facts = stored.name, stored.version, stored.data_version, stored.is_handled
        self._batch["outputs"].append((self.number, step, *facts, size, file, inline))

    def set_latest(self, name: str, step: str, run: int | None = None) -> None:
        self._batch["latest"].append((self._store.pipeline, name, run or self.number, step))

    def describe_backfill(self, details: Mapping[str, object]) -> None:
        query = "UPDATE runs SET details = ? WHERE number = ?"
        self._store.database.rows(query, (to_text(details), self.number))

    def set_leg(self, leg: LegFacts) -> None:
        times = time.time_ns(), None if leg.status == "Running" else time.time_ns()
        facts = to_text(leg.nodes), leg.partition, to_text(leg.endings), self.number
        self._batch["legs"].append((leg.id, leg.status, *times, *facts))

    def mark_deleted(self, name: str, at: int) -> None:
        """No result from before then stands, though other pipelines may go on using it."""
        self._batch["deletions"].append((self._store.pipeline, name, at))

    def forget(self, name: str, step: str) -> None:
        self._batch["gone"].append((self._store.pipeline, name))
        self.clear_failure(step)

    def renew(self, name: str, stored: Stored, step: str) -> None:
        """An action has changed the data of the latest result, which otherwise stands."""
        place = self._store.pipeline, name
        self._batch["versions"].append((stored.version, stored.data_version, *place))
        self._batch["renewals"].append((self.number, step, *place))

    def amend_evidence(self, run: int, step: str, evidence: Evidence) -> None:
        self._batch["evidence"].append((self.evidence_text(evidence, is_shared=True), run, step))

    def evidence_text(self, evidence: Evidence, *, is_shared: bool) -> str:
        """That of a batch is kept once, and each of its keys has only the hash."""
        if not evidence.probes:
            return _bare_evidence_text(tuple(evidence.unchecked), *evidence[2:])
        text = to_text(evidence)
        if not is_shared:
            return text
        self._batch["texts"].append((SHARED_EVIDENCE, hash_of(text), text))
        return hash_of(text)

    def add_result(self, result: NewResult) -> None:
        self._results.append(result)

    def add_rewrites(self, evidence: Evidence) -> None:
        for kind, path, after, before in evidence.probes:
            if kind == "database":
                self._batch["rewrites"].append((path, int(after), int(before or 0)))

    def disown_result(self, step: str) -> None:
        """Its outputs stay, but no later run takes them for current."""
        self._batch["disowned"].append((self.number, step))

    def add_failure(self, step: str, recipe: str, error: str, evidence: str) -> None:
        printable = error.encode(errors="backslashreplace").decode()
        self._batch["failures"].append((self._store.pipeline, step, recipe, printable, evidence))

    def clear_failure(self, step: str) -> None:
        self._batch["recoveries"].append((self._store.pipeline, step))

    def keep_instances(self, split: str, instances: Collection[str]) -> None:
        """The values of a fan-out's earlier instances are superseded once their items are gone."""
        query = "SELECT name FROM latest WHERE pipeline = ? AND name > ? AND name < ?"
        rows = self._store.database.rows(query, (self._store.pipeline, f"{split}[", f"{split}\\"))
        self._batch["gone"] += [(self._store.pipeline, n) for (n,) in rows if n not in instances]

    def _event_rows(self) -> Iterator[tuple[Any, ...]]:
        fields, run, place_of = [*map(vars, self._events)], self.number, self.places.get
        for event, own, body in zip(self._events, fields, to_texts(fields), strict=True):
            step = own.get("step", "")
            leg, partition = place_of(step, (None, None))
            yield run, type(event).__name__, step or None, own.get("asset"), body, leg, partition

    def _result_rows(self) -> Iterator[tuple[Any, ...]]:
        makeups = to_texts(
            ({unit.label: unit.digest for unit in result.units}, result.inputs)
            for result in self._results
        )
        for result, makeup in zip(self._results, makeups, strict=True):
            yield self.number, result.step, result.time, result.recipe, result.evidence, makeup

    def _text_rows(self) -> Iterator[tuple[Any, ...]]:
        new = {unit for result in self._results for unit in result.units} - self._described
        self._described |= new
        for unit in new:
            if shown := unit.shown(self._discretion):
                yield unit.label, unit.digest, shown

    def flush(self) -> None:
        """Rows are made here, all of a kind together, which is quicker than one at a time."""
        if not (self._batch or self._events or self._results):
            return
        made = {
            "events": [*self._event_rows()],
            "results": [*self._result_rows()],
            "texts": [*self._text_rows()],
        }
        with self._store.database.transaction() as connection:
            for name, rows in (*made.items(), *self._batch.items()):
                write(connection, name, rows)
        self._batch.clear()
        self._events, self._results = [], []

    def withdraw(self) -> None:
        """The run was refused before it began."""
        self._store.sweep(self.number)
        if self._status_before:
            ended = None if self._status_before == "Queued" else time.time_ns()
            self._store.database.rows(WRITES["ends"], (self._status_before, ended, self.number))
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
