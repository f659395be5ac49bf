"""Past results, as freshness asks after them. Make one for each check: it remembers answers."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from rivers.fingerprints.past import PastResult, Stored
from rivers.fingerprints.probes import LOOKS, Evidence, Probe, file_hash, settled_signature
from rivers.history.store import Store

_RESULTS = "SELECT run, id, step, time, recipe, record FROM results CROSS JOIN runs ON number = run"
_MOST_CANDIDATES = 16


class StoredMemory:
    def __init__(self, store: Store) -> None:
        self._store, self._rows = store, store.database.rows

    @cached_property
    def _latest(self) -> dict[str, tuple[int, str]]:
        rows = self._rows(
            "SELECT name, run, step FROM latest WHERE pipeline = ?", (self._store.pipeline,)
        )
        return {name: (run, step) for name, run, step in rows}

    @cached_property
    def failures(self) -> dict[str, tuple[str, str]]:
        query = "SELECT step, recipe, error FROM failures WHERE pipeline = ?"
        return {row[0]: row[1:] for row in self._rows(query, (self._store.pipeline,))}

    def results(self, step: str, recipe: str) -> Iterator[PastResult]:
        """This pipeline's own first, so that another's run never changes what it sees."""
        query = f"{_RESULTS} WHERE recipe = ? ORDER BY run DESC LIMIT {_MOST_CANDIDATES}"
        rows = self._rows(query, (recipe,))
        if len(rows) > 1:
            rows.sort(key=lambda row: (row[0], step) not in self._current)
        return map(self._result, rows)

    @cached_property
    def _current(self) -> set[tuple[int, str]]:
        return set(self._latest.values())

    def latest(self, name: str) -> PastResult | None:
        if name not in self._latest:
            return None
        run, step = self._latest[name]
        rows = self._rows(f"{_RESULTS} WHERE run = ? AND step = ?", (run, step))
        # A step that failed after it had stored an output has left no record of how it made it.
        return (
            self._result(rows[0])
            if rows
            else PastResult(run, "", 0, "", {}, {}, Evidence([], []), {})
        )

    def _result(self, row: Any) -> PastResult:
        run, run_id, step, time, recipe, record = row
        parts, inputs, (probes, *rest) = json.loads(record)
        evidence = Evidence([Probe(*probe) for probe in probes], *rest)
        outputs = {stored.name: stored for stored in self._store.outputs_of(run, step)}
        return PastResult(run, run_id, time, recipe, parts, inputs, evidence, outputs)

    def is_latest(self, name: str, result: PastResult) -> bool:
        return name in self._latest and self._latest[name][0] == result.run

    def last_failure(self, step: str) -> tuple[str, str] | None:
        return self.failures.get(step)

    def holds(self, probe: Probe) -> bool:
        signature = settled_signature(probe.subject) if probe.kind in ("read", "wrote") else None
        if signature is None:
            return LOOKS[probe.kind](probe.subject) == probe.digest
        return signature == probe.signature or self._hash(probe.subject, signature) == probe.digest

    def _hash(self, path: str, signature: str) -> str:
        """A file that was only touched is read once more, not on every check from now on."""
        place = str(Path(path).absolute())
        known = self._rows(
            "SELECT hash FROM files WHERE path = ? AND signature = ?", (place, signature)
        )
        if known:
            return str(known[0][0])
        digest = file_hash(path)
        self._rows("REPLACE INTO files VALUES (?, ?, ?)", (place, signature, digest))
        return digest

    def is_whole(self, stored: Stored) -> bool:
        if stored.blob is None or stored.blob.file is None:
            return True
        try:
            status = Path(self._store.values.folder, stored.blob.file).stat()
        except OSError:
            return False
        return status.st_size == stored.blob.size

    def shown(self, label: str, digest: str) -> str | None:
        rows = self._rows("SELECT text FROM texts WHERE label = ? AND digest = ?", (label, digest))
        return rows[0][0] if rows else None
