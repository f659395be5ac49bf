"""Decides whether a step's result is current. The graph, the status table and runs all ask here."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from rivers import reasons
from rivers.definitions.settings import trust_seconds
from rivers.fingerprints.fingerprint import Fingerprint, Fingerprinter
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.past import Makeup, PastFailure, PastResult, Stored
from rivers.fingerprints.probes import Probe
from rivers.fingerprints.secrets import Discretion, secrets_in
from rivers.planning.differences import changed_parts, probe_reason
from rivers.planning.plan import Plan
from rivers.planning.roots import roots_of
from rivers.planning.step import Step
from rivers.reasons import Reason, State


class Memory(Protocol):
    """What history knows, for one pipeline."""

    def current_results(self, recipe: str) -> Iterable[PastResult]:
        """This pipeline's. They come first, so that another's run never changes what it sees."""

    def other_results(self, recipe: str) -> Iterable[PastResult]: ...

    def has_run(self, name: str) -> bool: ...

    def makeup(self, step: str, result: PastResult) -> Makeup: ...

    def latest(self, name: str) -> PastResult | None: ...

    def deleted_at(self, name: str) -> int:
        """When an action last cleared it, or 0."""

    def is_latest(self, name: str, result: PastResult) -> bool: ...

    def last_failure(self, step: str) -> PastFailure | None:
        """If the step's last attempt failed."""

    def holds(self, probe: Probe) -> bool: ...

    def is_whole(self, stored: Stored, made: int) -> bool: ...

    def shown(self, label: str, digest: str) -> str | None: ...


class Subject(NamedTuple):
    """A step, or an instance of one, with the versions of its inputs."""

    key: str
    step: Step
    inputs: Mapping[str, str]
    pending: Sequence[str] = ()
    """The inputs that are not current, and so have no version yet."""
    has_closed: bool = False
    """Whether it is for a time window that is over."""

    @property
    def is_split(self) -> bool:
        return self.step.role == "split" and self.key == self.step.key

    @property
    def names(self) -> list[str]:
        return [self.key] if self.step.mapped else self.step.names


class Verdict(NamedTuple):
    state: State
    result: PastResult | None = None
    """The result that stands, if the state is `fresh` or `snapshot`."""


class Judge:
    def __init__(self, plan: Plan, memory: Memory) -> None:
        self._plan, self._graph, self._memory = plan, plan.graph, memory
        self._fingerprinter = Fingerprinter()
        self.fingerprints: dict[str, Fingerprint] = {}
        self.torn_batches: set[str] = set()
        self._broken: dict[int, list[Probe]] = {}

    def look_again(self) -> None:
        """Steps have run, and may have changed files."""
        self._broken.clear()

    def fingerprint(self, key: str) -> Fingerprint:
        if key not in self.fingerprints:
            # A multi asset's fingerprint is the same whichever of its outputs are selected.
            step = self._plan.bases[key]
            step = step if step.action else self._graph.steps[key]
            roots = roots_of(self._graph, step, self._plan.configs[key])
            self.fingerprints[key] = self._fingerprinter.of(roots)
        return self.fingerprints[key]

    def afresh(self) -> "Judge":
        return Judge(self._plan, self._memory)

    def recipe(self, subject: Subject) -> str:
        """Equal recipes give equal results, as far as code and inputs go."""
        code = None if subject.is_split else self.fingerprint(subject.step.base).digest
        return hash_of(subject.key, code, sorted(subject.inputs.items()))

    def cache(self, step: Step) -> bool | str | None:
        """An inner step follows its graph asset."""
        own = step.definition.cache
        return (
            self._graph.steps[step.parent].definition.cache if own is None and step.parent else own
        )

    def verdict(self, subject: Subject, name: str) -> Verdict:
        """For one output. Those of a multi asset may come from different runs."""
        memory = self._memory
        failure = memory.last_failure(subject.key)
        if not subject.pending:
            recipe = self.recipe(subject)
            if failure and failure.recipe == recipe and not self._lapsed(subject, failure.probes):
                return Verdict("failed")
            for results in (memory.current_results, memory.other_results):
                for result in results(recipe):
                    gives_it = name in result.outputs or subject.is_split
                    if gives_it and not any(self._objections(subject, name, result)):
                        doubts = self._doubts(subject, result)
                        return Verdict("snapshot" if doubts else "fresh", result)
        return Verdict("stale" if memory.has_run(name) else "missing")

    def _objections(self, subject: Subject, name: str, result: PastResult) -> Iterator[Reason]:
        """Why a result of the same recipe does not stand."""
        memory, cache, evidence = self._memory, self.cache(subject.step), result.evidence
        if not evidence.is_restorable and (
            memory.last_failure(subject.key) or not memory.is_latest(name, result)
        ):
            yield Reason("it has run with something else since, and that cannot be undone")
        if evidence.batch in self.torn_batches:
            yield Reason("it is one value with other keys, which do not all stand")
        if result.time < memory.deleted_at(name):
            yield Reason("it was deleted")
        if isinstance(cache, str) and (time.time_ns() - result.time) / 1e9 > (
            trust_seconds(cache) or 0
        ):
            yield reasons.Expired(cache)
        for stored in result.outputs.values() if subject.is_split else (result.outputs[name],):
            if not memory.is_whole(stored, result.time):
                yield reasons.ValueLost(name)
                break
        yield from map(probe_reason, self._lapsed(subject, evidence.probes))

    def _lapsed(self, subject: Subject, probes: list[Probe]) -> list[Probe]:
        # All the keys of a batch have the same evidence, which may be as long as the batch.
        if probes and not (subject.step.is_partitioned and id(probes) in self._broken):
            self._broken[id(probes)] = [probe for probe in probes if not self._memory.holds(probe)]
        return self._broken[id(probes)] if probes else []

    def _doubts(self, subject: Subject, result: PastResult) -> list[str]:
        cache = self.cache(subject.step)
        if subject.is_split:
            return []
        if cache is False:
            return ["it has cache=False"]
        # Trust cannot make up for a value that could not even be hashed.
        return (
            self.fingerprint(subject.step.base).facts.unchecked
            if cache
            else result.evidence.unchecked
        )

    @cached_property
    def _discretion(self) -> Discretion:
        return Discretion(secrets_in(()))

    def explain(self, subject: Subject, name: str, verdict: Verdict) -> list[Reason]:
        if verdict.result:
            return [*map(reasons.Unchecked, self._doubts(subject, verdict.result))]
        failure, last = self._memory.last_failure(subject.key), self._memory.latest(name)
        if verdict.state == "failed" and failure:
            return [reasons.Failed(failure.error)]
        if last is None:
            has_run = verdict.state == "stale"
            return [Reason("its last run was cut short" if has_run else "it has no result yet")]
        makeup = self._memory.makeup(subject.key, last)
        found: list[Reason] = []
        if not subject.is_split:
            present = self.fingerprint(subject.step.base)
            found += changed_parts(makeup, present, self._memory.shown, self._discretion)
        found += [
            reasons.InputChanged(source)
            for source in {**subject.inputs, **makeup.inputs}
            if source not in subject.pending
            and makeup.inputs.get(source) != subject.inputs.get(source)
        ]
        if name in last.outputs or subject.is_split:
            found += self._objections(subject, name, last)
        found += map(reasons.UpstreamPending, subject.pending)
        return found or [Reason("what it reads changed while it ran")]
