"""Past results, as freshness asks after them. Make one for each check: it remembers answers."""

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from rivers.fingerprints.past import Makeup, PastFailure, PastResult, Stored
from rivers.fingerprints.probes import LOOKS, Evidence, Probe, file_hash, settled_signature
from rivers.history.store import OUTPUT_COLUMNS, SHARED_EVIDENCE, Store, as_stored

_RESULTS = f"""
    SELECT recipe, run, id, time, evidence, {OUTPUT_COLUMNS}
    FROM results CROSS JOIN runs ON number = run LEFT JOIN outputs USING (run, step)
    WHERE results.rowid IN (SELECT results.rowid FROM {{}}) ORDER BY run DESC, outputs.rowid
"""
_BY_RECIPE = _RESULTS.format("results WHERE recipe = ? ORDER BY run DESC LIMIT 16")
_BY_RUN = _RESULTS.format("results WHERE run = ? AND step = ?")
_CURRENT = _RESULTS.format("latest CROSS JOIN results USING (run, step) WHERE pipeline = ?")


class StoredMemory:
    def __init__(self, store: Store) -> None:
        self._store, self._rows = store, store.database.rows
        self._evidence: dict[str, Evidence] = {}
        self._by_place: dict[tuple[int, str], PastResult | None] = {}
        """By run and step. All the outputs of a multi asset ask for the same one."""

    def _results(self, query: str, *parameters: object) -> dict[str, list[PastResult]]:
        """By recipe, the newest first."""
        found: dict[str, list[PastResult]] = {}
        for row in self._rows(query, parameters):
            recipe, run, run_id, time, text, name = row[:6]
            results = found.setdefault(recipe, [])
            if not results or results[-1].run != run:
                results.append(PastResult(run, run_id, time, self._read_evidence(text), {}))
            if name is not None:
                results[-1].outputs[name] = as_stored(row[5:])
        return found

    def _read_evidence(self, text: str) -> Evidence:
        if text not in self._evidence:
            whole = text if text[0] == "[" else str(self.shown(SHARED_EVIDENCE, text))
            probes, *rest = json.loads(whole)
            self._evidence[text] = Evidence([Probe(*probe) for probe in probes], *rest)
        return self._evidence[text]

    @cached_property
    def _deletions(self) -> dict[str, int]:
        query = "SELECT name, time FROM deletions WHERE pipeline = ?"
        return dict(self._rows(query, (self._store.pipeline,)))

    def deleted_at(self, name: str) -> int:
        times = self._deletions
        return max(times.get(name, 0), times.get(name.partition("@")[0], 0)) if times else 0

    @cached_property
    def _latest(self) -> dict[str, tuple[int, str]]:
        rows = self._rows(
            "SELECT name, run, step FROM latest WHERE pipeline = ?", (self._store.pipeline,)
        )
        return {name: (run, step) for name, run, step in rows}

    @cached_property
    def latest_marks(self) -> dict[str, list[object]]:
        """By output: the last run that made or renewed it, and its version."""
        query = (
            "SELECT name, coalesce(renewed_in, run), version FROM latest "
            "JOIN outputs USING (run, step, name) WHERE pipeline = ?"
        )
        return {name: mark for name, *mark in self._rows(query, (self._store.pipeline,))}

    @cached_property
    def failures(self) -> dict[str, PastFailure]:
        query = "SELECT step, recipe, error, evidence FROM failures WHERE pipeline = ?"
        return {
            step: PastFailure(recipe, error, self._read_evidence(text).probes if text else [])
            for step, recipe, error, text in self._rows(query, (self._store.pipeline,))
        }

    def current_results(self, recipe: str) -> Iterable[PastResult]:
        return self._current.get(recipe, ())

    def other_results(self, recipe: str) -> Iterable[PastResult]:
        current = {result.run for result in self.current_results(recipe)}
        found = self._results(_BY_RECIPE, recipe).get(recipe, ())
        return [result for result in found if result.run not in current]

    @cached_property
    def _current(self) -> dict[str, list[PastResult]]:
        return self._results(_CURRENT, self._store.pipeline)

    def is_disowned(self, name: str) -> bool:
        """Whether its latest result has no recipe, and so can never stand."""
        query = "SELECT 1 FROM results WHERE run = ? AND step = ? AND recipe IS NOT NULL"
        return name in self._latest and not self._rows(query, self._latest[name])

    def has_run(self, name: str) -> bool:
        return name in self._latest

    def latest(self, name: str) -> PastResult | None:
        """None too if its step stored it and then failed, leaving no record of how it was made."""
        place = self._latest.get(name)
        if place and place not in self._by_place:
            found = self._results(_BY_RUN, *place).values()
            self._by_place[place] = next((results[0] for results in found), None)
        return place and self._by_place[place]

    def makeup(self, step: str, result: PastResult) -> Makeup:
        query = "SELECT makeup FROM results WHERE run = ? AND step = ?"
        rows = self._rows(query, (result.run, step))
        return Makeup(*json.loads(rows[0][0])) if rows else Makeup({}, {})

    def is_latest(self, name: str, result: PastResult) -> bool:
        return name in self._latest and self._latest[name][0] == result.run

    def last_failure(self, step: str) -> PastFailure | None:
        return self.failures.get(step)

    def holds(self, probe: Probe) -> bool:
        if probe.kind == "database":
            return self._last_own_write(probe) == LOOKS["database"](probe.subject)
        signature = settled_signature(probe.subject) if probe.kind in ("read", "wrote") else None
        if signature is None:
            return LOOKS[probe.kind](probe.subject) == probe.digest
        return signature == probe.signature or self._hash(probe.subject, signature) == probe.digest

    def _last_own_write(self, probe: Probe) -> str:
        """Steps that share a database must not set each other off. Other writers leave a gap."""
        reached = int(probe.digest)
        query = "SELECT before, after FROM rewrites WHERE path = ? AND after > ? ORDER BY before"
        for before, after in self._rows(query, (probe.subject, reached)):
            if before <= reached:
                reached = max(reached, after)
        return str(reached)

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

    def is_whole(self, stored: Stored, made: int = 0) -> bool:
        """Its file is read only if that was written to, or copied, after the time it was `made`."""
        blob = stored.blob
        if blob is None or blob.file is None:
            return True
        path = Path(self._store.values.folder, blob.file)
        try:
            status = path.stat()
        except OSError:
            return False
        is_suspect = blob.digest and status.st_mtime_ns > made
        return status.st_size == blob.size and (
            not is_suspect or self.holds(Probe("read", str(path), blob.digest))
        )

    def shown(self, label: str, digest: str) -> str | None:
        rows = self._rows("SELECT text FROM texts WHERE label = ? AND digest = ?", (label, digest))
        return rows[0][0] if rows else None
