"""What is true of each asset's partitions at one evaluation: the leaves of conditions."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from rivers.definitions.conditions import AutomationCondition
from rivers.events import StepFailure, StepSkipped
from rivers.history.agenda import Agenda
from rivers.partitions.keys import WHOLE, name_at
from rivers.planning.expansion import Keyring
from rivers.planning.freshness import Subject
from rivers.reasons import CURRENT, State
from rivers.repository.repository import CodeRepository
from rivers.repository.status import Check
from rivers.repository.ticks import latest_window_keys

_CHANGES = {"newly_updated": 0, "handled": 0, "data_version_changed": 1}


class Facts:
    def __init__(
        self,
        repo: CodeRepository,
        check: Check,
        before: dict[str, Any],
        last_time: float | None,
        now: float,
    ) -> None:
        """`before` is what the last evaluation remembered, and this one fills `after`."""
        self._repo, self._graph, self._check = repo, repo.graph, check
        self._last_time, self._now = last_time, now
        self._keyring = Keyring(repo.graph, repo.storage.store.dynamic_keys)
        self._states: dict[str, dict[str, State]] = {}
        self.before = before
        self.after: dict[str, Any] = {}
        self.requested: dict[str, set[str]] = {}

    def states(self, name: str) -> dict[str, State]:
        if name not in self._states:
            self._states[name] = self._check.states(name)
        return self._states[name]

    def is_carried(self, name: str) -> bool:
        """A run brings along a task or an external asset that it needs."""
        step = self._graph.producer[name]
        return step.role in ("task", "external") and step.problem is None

    def reads(
        self, name: str, keys: Collection[str]
    ) -> Iterator[tuple[str, dict[str, Sequence[str]]]]:
        """Each input, with its keys that each of these reads."""
        step, keyring = self._graph.producer[name], self._keyring
        for source in dict.fromkeys((*step.after, *step.mappings)):
            if not self._graph.producer[source].parent:
                mapping = step.mappings.get(source)
                yield (
                    source,
                    {
                        k: mapping.read(k, keyring[name], keyring[source]) if mapping else (WHOLE,)
                        for k in keys
                    },
                )

    def holding(self, leaf: AutomationCondition, name: str, keys: set[str]) -> set[str]:
        states, kind = self.states(name), leaf.kind
        if kind in ("missing", "stale"):
            return {key for key in keys if states.get(key, "missing") == kind}
        if kind == "usable":
            current = {key for key in keys if states.get(key) in CURRENT}
            return current | self._feasible(leaf, name, keys - current)
        if kind == "execution_failed":
            own = {key for key in keys if states.get(key) == "failed" or self._is_stuck(name, key)}
            return own | self._below_a_failure(leaf, name, keys - own)
        if kind == "will_be_requested":
            return keys & self.requested.get(name, set())
        if kind == "in_latest_time_window":
            definition = self._keyring[name]
            at = datetime.fromtimestamp(self._now, UTC)
            latest = latest_window_keys(definition, at) if definition else None
            return keys if latest is None else keys.intersection(latest)
        if kind in ("newly_requested", "handled", *_CHANGES):
            return self._changed(kind, name, keys)
        return keys if self._holds_for_all(leaf, name) else set()

    def _feasible(self, usable: AutomationCondition, name: str, keys: set[str]) -> set[str]:
        """A step that is carried along still has to have its own inputs."""
        if not (keys and self.is_carried(name)):
            return set()
        for source, reads in self.reads(name, keys):
            ready = self.holding(usable, source, set().union(*reads.values()))
            ready |= self.requested.get(source, set())
            keys = {key for key in keys if ready.issuperset(reads[key])}
        return keys

    def _below_a_failure(self, failed: AutomationCondition, name: str, keys: set[str]) -> set[str]:
        """Requesting these would only carry a failed step along again."""
        found: set[str] = set()
        for source, reads in self.reads(name, keys) if keys else ():
            if self.is_carried(source):
                lost = self.holding(failed, source, set().union(*reads.values()))
                found.update(key for key in keys if not lost.isdisjoint(reads[key]))
        return found

    def _holds_for_all(self, leaf: AutomationCondition, name: str) -> bool:
        if leaf.cron:
            return leaf.cron.latest(self._last_time or self._now, self._now) is not None
        if leaf.kind == "code_version_changed":
            note, version = f"code {name}", self._graph.outputs[name].code_version
            self.after[note] = version
            return bool(self.before.get(note, version) != version)
        status = self._going.get(name)
        return status == "Running" or (status == "Queued" and leaf.kind == "in_flight")

    @cached_property
    def _going(self) -> dict[str, str]:
        runs = reversed(Agenda(self._repo.storage.store).unfinished())
        return {name: run.status for run in runs for name in run.nodes}

    def _changed(self, kind: str, name: str, keys: set[str]) -> set[str]:
        asked = keys.intersection(self.before.get(f"requested {name}", ()))
        if kind == "newly_requested":
            return asked
        note, part = f"made {name}", _CHANGES[kind]
        if note not in self.after:
            marks = {key: self.mark(name, key) for key in self.states(name)}
            self.after[note] = {key: mark for key, mark in marks.items() if mark}
        now = self.after[note]
        then = self.before.get(note, now)
        changed = {k for k in keys & now.keys() if k not in then or then[k][part] != now[k][part]}
        return changed | asked if kind == "handled" else changed

    def mark(self, name: str, key: str) -> list[object] | None:
        """The run that made its latest value, and that value's version."""
        return self._check.memory.latest_marks.get(name_at(name, key))

    def subject(self, name: str, key: str) -> Subject | None:
        return self._check.survey.subjects.get(name_at(self._graph.producer[name].key, key))

    def fingerprint(self, name: str, key: str) -> str | None:
        subject = self.subject(name, key)
        return self._check.judge.recipe(subject) if subject else None

    def _is_stuck(self, name: str, key: str) -> bool:
        """Whether asking again would only repeat a run that was cancelled, or that did not help."""
        note = f"asked {name_at(name, key)}"
        if note not in self.before:
            return False
        run_id, recipe, mark, tries = self.before[note]
        now = self.fingerprint(name, key)
        if mark == self.mark(name, key):
            run = self._repo.storage.get_run(run_id)
            has_ended = run is not None and run.status in ("Failure", "Canceled")
            return has_ended and recipe == now and not self._had_its_turn(run_id, name, key)
        # A step that changes what it reads is stale as soon as it has run.
        if tries < 2 or not self._check.memory.is_disowned(name_at(name, key)):
            return False
        self.after[f"stuck {name_at(name, key)}"] = now
        return bool(self.before.get(f"stuck {name_at(name, key)}", now) == now)

    def _had_its_turn(self, run_id: str, name: str, key: str) -> bool:
        """If so, its own state says all that there is to say."""
        told = self._repo.storage.replay(run_id, name_at(self._graph.producer[name].key, key))
        return any(isinstance(event, StepSkipped | StepFailure) for event in told)
