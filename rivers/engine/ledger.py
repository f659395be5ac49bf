"""What a run has made so far, and what has failed."""

import os
from collections import defaultdict

from rivers.events import Failure
from rivers.exceptions import ExecutionError
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.past import Stored
from rivers.history.store import Store
from rivers.partitions.grids import now
from rivers.partitions.keys import name_at
from rivers.planning.freshness import Subject
from rivers.planning.plan import Plan
from rivers.planning.step import Step
from rivers.reasons import OPEN_WINDOW
from rivers.results import RunResult
from rivers.steps.messages import Input, Outcome


class Ledger:
    def __init__(self, plan: Plan, store: Store, surveyed: "Ledger | None" = None) -> None:
        self._plan, self._began = plan, now()
        self.steps = dict(plan.steps)
        """By key. An instance of a fan-out has the step of its split."""
        self._parts = {part.key: part for step in plan.steps.values() for part in step.parts}
        wanted = {name for step in self.steps.values() for name in step.after}
        for step in self.steps.values() if wanted else ():
            wanted.difference_update(step.names)
        standing = wanted & surveyed.delivered if surveyed else set()
        self.outside = wanted - standing
        # Read once, so that all steps see one version even if another run replaces it.
        self.stored = store.latest(self.outside)
        if surveyed:
            self.stored.update((name, surveyed.stored[name]) for name in standing)
        self.open: set[str] = set()
        """In a survey: the outputs whose next version is not known."""
        self._own_last = store.latest(
            name
            for step in self.steps.values()
            for argument in step.arguments
            if argument.kind == "self"
            for name in step.names
        )
        self.items: defaultdict[str, dict[str, Stored]] = defaultdict(dict)
        self._finish_order: defaultdict[str, list[Stored]] = defaultdict(list)
        self.delivered: set[str] = set()
        self.cached: set[str] = set()
        self.failures: dict[str, Outcome] = {}
        """The last failed attempt of each step."""
        self.lost: dict[str, str] = {}
        """For each step that failed or was skipped: the key of the step at fault."""

    def is_instance(self, key: str) -> bool:
        return self.steps[key].key != key

    def parts(self, key: str) -> list[str]:
        """What a step goes by in history. A batch has a name for each of its keys."""
        return [part.key for part in self.steps[key].parts] or [key]

    def add(self, key: str, stored: Stored) -> None:
        step = self.steps[key]
        if step.mapped and step.key == key:
            self.items[key][stored.name] = stored
            self.steps[stored.name] = step
            return
        self.stored[stored.name] = stored
        self.delivered.add(stored.name)
        if step.mapped:
            self._finish_order[step.key].append(stored)

    def recall(self, split: str, items: dict[str, Stored], store: Store) -> None:
        """Takes a fan-out as it last ran."""
        made = store.latest(items)
        self.stored |= made
        self.items[split] = {k: v for k, v in items.items() if split in self.steps or k in made}
        self._finish_order[split] = list(made.values())

    def inputs(self, key: str) -> dict[str, Input]:
        step, is_instance = self.steps[key], self.is_instance(key)
        inputs: dict[str, Input] = {}
        for name, kind, source, _ in step.arguments:
            if kind not in ("upstream", "self") or (
                step.mapped and not is_instance and name != step.mapped
            ):
                continue
            if is_instance and name == step.mapped:
                inputs[name] = self.items[step.key][key]
            elif source.gathering:
                split = name_at(source.name, step.keys[0])
                ordered = [self.stored[instance] for instance in self.items[split]]
                inputs[name] = (
                    self._finish_order[split] if source.gathering == "unordered" else ordered
                )
            else:
                reading = step.share.reads.get(source.name) if step.share else None
                known = self.stored if kind == "upstream" or reading else self._own_last
                if step.share:
                    keys = reading.keys if reading else step.keys
                    found = ((key, known.get(name_at(source.name, key))) for key in keys)
                    inputs[name] = {key: stored for key, stored in found if stored}
                elif source.name in known:
                    inputs[name] = known[source.name]
        return inputs

    def subject(self, key: str) -> Subject:
        step = self._parts.get(key) or self.steps[key]
        loaded = {a.name: a.value.name for a in step.arguments if a.kind == "upstream"}
        reads, versions, pending = step.reads, {}, []
        names = list(reads)
        if step.mapped and step.key == key:
            names = [loaded[step.mapped]] if step.mapped in loaded else []
        elif step.mapped:
            # An instance depends on its own item, not on the whole list.
            source = loaded.pop(step.mapped)
            names = [name for name in names if name != source or source in loaded.values()]
            versions[f"{source} (its item)"] = self.items[step.key][key].version
        for name in names:
            keys, is_many = reads[name]
            stored_as, is_loaded = [name_at(name, each) for each in keys], name in loaded.values()
            if not self.open.isdisjoint(stored_as):
                pending.append(name)
            elif is_many or not keys:
                versions[name] = hash_of(
                    [(n, self._version(name, n, is_loaded)) for n in stored_as]
                )
            else:
                versions[name] = self._version(name, stored_as[0], is_loaded)
        definition = step.outputs[0].partitions_def
        window = definition and definition.window(step.keys[0])
        has_closed = bool(window) and window[1] <= self._began
        if window and not has_closed:
            versions[OPEN_WINDOW] = "open"
        return Subject(key, step, versions, pending, has_closed)

    def _version(self, output: str, name: str, is_loaded: bool) -> str:
        producer = self._plan.graph.producer[output]
        if producer.mapped:
            return hash_of([self.stored[instance].version for instance in self.items[name]])
        if name in self.stored and not (producer.role == "external" and name in self.outside):
            return self.stored[name].version
        # What a handler will load for it is anyone's guess.
        return os.urandom(16).hex() if is_loaded or producer.role == "external" else "never made"

    def inputs_were_kept(self, key: str, store: Store) -> bool:
        """A handler holds only the latest value, and another run may have replaced ours."""
        step = self.steps[key]
        sources = (a.value.name for a in step.arguments if a.kind == "upstream")
        read = [name_at(name, each) for name in sources for each in step.reads[name].keys]
        ours = {name: self.stored[name] for name in read if name in self.stored}
        latest = store.latest(name for name, stored in ours.items() if stored.is_handled)
        return all(stored.version == ours[name].version for name, stored in latest.items())

    def failure_of(self, key: str) -> Failure:
        failure = self.failures[self.lost[key]].failure
        assert failure is not None
        return failure

    def message(self, step: Step) -> str:
        culprit, error = self.lost[step.key], self.failure_of(step.key)["error"]
        if culprit == step.key:
            return error
        if self.steps[culprit].parent == step.base:
            return f"{error} (in {culprit})"
        return f"Skipped, because {culprit} failed with {error}"

    def first_error(self) -> BaseException | None:
        for culprit in self.lost.values():
            error = self.failures[culprit].error
            assert error is not None
            if not isinstance(error, Exception):
                # A step's sys.exit(0) must not end a script as if all were well.
                raise_instead = ExecutionError(
                    f"{culprit}: it ended with {error!r}. Return, or raise an Exception."
                )
                raise_instead.__cause__ = error
                return raise_instead
            note = f"Raised by the step {culprit!r}."
            if note not in getattr(error, "__notes__", ()):
                error.add_note(note)
            return error
        return None

    def result(self, run_id: str, *, success: bool) -> RunResult:
        """A partitioned asset ran if any key did, and has a failure for each that failed."""
        ran: dict[str, None] = {}
        failed, unsettled = [], set()
        for key, step in self._plan.steps.items():
            lacking = []
            for output in () if step.parent else step.outputs:
                given = [name_at(output.name, each) in self.delivered for each in step.keys]
                if key not in self.cached:
                    unsettled.add(output.name)
                    ran |= {output.name: None} if any(given) else {}
                lacking += [output.name] * (not all(given))
            if key in self.lost and not step.parent:
                place = f"{key.removeprefix(step.base)[1:]}: " * (key != step.base)
                # A multi asset can fail after it has given every output.
                failed += [(name, place + self.message(step)) for name in lacking or [step.base]]
        cached = [name for name in self._plan.public_names if name not in unsettled]
        return RunResult(success, run_id, [*ran], failed, cached)
