"""What a run has made so far, and what has failed."""

import os
from collections import defaultdict
from collections.abc import Iterator

from rivers.events import Failure
from rivers.exceptions import ExecutionError
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.past import Stored
from rivers.history.store import Store
from rivers.planning.freshness import Subject
from rivers.planning.plan import Plan
from rivers.planning.step import Step
from rivers.results import RunResult
from rivers.steps.messages import Outcome


class Ledger:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan = plan
        self.steps = dict(plan.steps)
        """By key. An instance of a fan-out has the step of its split."""
        made_here = {output.name for step in self.steps.values() for output in step.outputs}
        wanted = {name for step in self.steps.values() for name in step.after} - made_here
        # Read once, so that all steps see one version even if another run replaces it.
        self.stored = store.latest(wanted)
        self._outside = wanted
        self.open: set[str] = set()
        """In a survey: the outputs whose next version is not known."""
        self._own_last = store.latest(
            argument.value.name
            for step in self.steps.values()
            for argument in step.arguments
            if argument.kind == "self"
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

    def inputs(self, key: str) -> dict[str, Stored | list[Stored]]:
        step, is_instance = self.steps[key], self.is_instance(key)
        inputs: dict[str, Stored | list[Stored]] = {}
        for name, kind, source, _ in step.arguments:
            if step.mapped and not is_instance and name != step.mapped:
                continue
            if is_instance and name == step.mapped:
                inputs[name] = self.items[step.key][key]
            elif kind == "upstream" and source.gathering == "unordered":
                inputs[name] = self._finish_order[source.name]
            elif kind == "upstream" and source.gathering:
                inputs[name] = [self.stored[instance] for instance in self.items[source.name]]
            elif kind in ("upstream", "self"):
                known = self.stored if kind == "upstream" else self._own_last
                if source.name in known:
                    inputs[name] = known[source.name]
        return inputs

    def subject(self, key: str) -> Subject:
        step, is_instance = self.steps[key], self.is_instance(key)
        loaded = {a.name: a.value.name for a in step.arguments if a.kind == "upstream"}
        names, versions = list(step.after), {}
        if step.mapped and not is_instance:
            names = [loaded[step.mapped]] if step.mapped in loaded else []
        elif step.mapped:
            # An instance depends on its own item, not on the whole list.
            source = loaded.pop(step.mapped)
            names = [name for name in names if name != source or source in loaded.values()]
            versions[f"{source} (its item)"] = self.items[step.key][key].version
        pending = [name for name in names if name in self.open]
        for name in names:
            if name not in self.open:
                versions[name] = self._version(name, name in loaded.values())
        return Subject(key, step, versions, pending)

    def _version(self, name: str, is_loaded: bool) -> str:
        producer = self._plan.graph.producer[name]
        if producer.mapped:
            return hash_of([self.stored[instance].version for instance in self.items[name]])
        if name in self.stored and not (name in self._outside and producer.role == "external"):
            return self.stored[name].version
        # What a handler will load for it is anyone's guess.
        return os.urandom(16).hex() if is_loaded or producer.role == "external" else "never made"

    def inputs_were_kept(self, key: str, store: Store) -> bool:
        """A handler holds only the latest value, and another run may have replaced ours."""
        read = [a.value.name for a in self.steps[key].arguments if a.kind == "upstream"]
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
        if self.steps[culprit].parent == step.key:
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
        ran: list[str] = []
        cached: list[str] = []
        failed = []
        for step, name in self._public_outputs():
            if name in self.delivered:
                (cached if step.key in self.cached else ran).append(name)
            elif step.key in self.lost:
                failed.append((name, self.message(step)))
        listed = {self._plan.graph.producer[name].key for name, _ in failed}
        # A multi asset can fail after it has given every output.
        failed += [
            (key, self.message(step))
            for key, step in self._plan.steps.items()
            if key in self.lost and key not in listed and not step.parent
        ]
        return RunResult(success, run_id, ran, failed, cached)

    def _public_outputs(self) -> Iterator[tuple[Step, str]]:
        for step in self._plan.steps.values():
            if not step.parent:
                yield from ((step, output.name) for output in step.outputs)
