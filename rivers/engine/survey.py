"""Walks a plan without running it, to find which results still stand."""

import itertools
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from rivers.engine.ledger import Ledger
from rivers.fingerprints.past import Stored
from rivers.history.store import Store
from rivers.partitions.keys import name_at
from rivers.planning.freshness import Judge, Subject, Verdict
from rivers.planning.plan import Plan
from rivers.planning.step import Step
from rivers.reasons import CURRENT, Reason, State, Status, UpstreamPending


class Wish(NamedTuple):
    """What was asked of a run that skips what is up to date."""

    named: frozenset[str]
    """The keys of the steps that were selected for their own sake."""
    force: bool | frozenset[str] = False
    """For all that are named, or for these outputs."""
    keys: Mapping[str, Container[str]] = {}
    """For those of them that are partitioned."""
    trusts_observations: bool = False
    """Whether an external asset that is only upstream is taken as it was last observed."""

    def names(self, step: Step) -> bool:
        owner = step.owner
        return owner in self.named and (owner not in self.keys or step.keys[0] in self.keys[owner])


def must_run(judge: Judge, wish: Wish, subject: Subject, verdicts: dict[str, Verdict]) -> bool:
    step, is_named = subject.step, wish.names(subject.step)
    cache, forced = judge.cache(step), wish.force
    for name, verdict in verdicts.items():
        whole = name_at(step.owner, step.keys[0]) if step.parent else name
        is_forced = whole in forced if isinstance(forced, frozenset) else forced
        if verdict.result is None or (is_named and is_forced):
            return True
        if step.role == "external" and wish.trusts_observations:
            continue
        if verdict.state == "snapshot":
            is_settled = verdict.result.evidence.is_sink or subject.has_closed
            if cache is False or (is_named and not is_settled):
                return True
        elif step.role == "external" and not cache:
            return True  # Only observing it can tell whether its data version still holds.
    return False


def outputs_of(subject: Subject, verdicts: dict[str, Verdict]) -> Iterator[Stored]:
    for name, verdict in verdicts.items():
        if verdict.result:
            outputs = verdict.result.outputs
            yield from outputs.values() if subject.is_split else [outputs[name]]


class Survey:
    def __init__(self, plan: Plan, judge: Judge, store: Store, wish: Wish | None = None) -> None:
        """With a wish, a step that would run again leaves all that is downstream of it open."""
        self._judge, self._wish = judge, wish
        self.ledger = Ledger(plan, store)
        # A partition that was never made has no version, whether or not it is in the plan.
        lacking = self.ledger.outside - self.ledger.stored.keys()
        self.ledger.open |= lacking - plan.graph.producer.keys()
        self.subjects: dict[str, Subject] = {}
        self.verdicts: dict[str, dict[str, Verdict]] = {}
        self.settled: set[str] = set()
        self.as_of: dict[str, int] = {}
        self._inner: dict[str, list[str]] = {}
        for _, alike in itertools.groupby(plan.steps.values(), key=lambda step: step.base):
            steps = list(alike)
            self._visit_all(steps)
            if steps[0].is_partitioned and self._find_torn_batches(steps):
                self.settled.difference_update(step.key for step in steps)
                self._visit_all(steps)

    def _find_torn_batches(self, steps: list[Step]) -> bool:
        """One value for several keys is of use only if it stands for every one of them."""
        members = {
            (result.evidence.batch, step.key)
            for step in steps
            for _, result in self.verdicts[step.key].values()
            if result and result.evidence.batch and step.key in self.settled
        }
        counts = Counter(batch for batch, _ in members)
        torn = {batch for batch, count in counts.items() if int(batch.split()[0]) != count}
        self._judge.torn_batches |= torn
        return bool(torn)

    def _visit_all(self, steps: list[Step]) -> None:
        for step in steps:
            self._visit(step.key)
            if step.mapped:
                self._visit_instances(step.key)
            if step.parent:
                self._inner.setdefault(name_at(step.parent, step.keys[0]), []).append(step.key)

    def _visit_instances(self, split: str) -> None:
        instances = list(self.ledger.items.get(split, ()))
        for instance in instances:
            self._visit(instance)
        if instances:
            self._inner[split] = instances
        if not self.settled.issuperset((split, *instances)):
            self.ledger.open.add(split)

    def _visit(self, key: str) -> None:
        ledger = self.ledger
        subject = self.subjects[key] = ledger.subject(key)
        verdicts = self.verdicts[key] = {}
        for name in subject.names:
            verdicts[name] = self._judge.verdict(subject, name)
        if self._wish and must_run(self._judge, self._wish, subject, verdicts):
            ledger.open.update(verdicts)
            return
        for stored in outputs_of(subject, verdicts):
            ledger.add(key, stored)
        unsettled = [name for name, verdict in verdicts.items() if verdict.result is None]
        ledger.open.update(unsettled)
        if not unsettled:
            self.settled.add(key)
        self._note_ages(subject.step, verdicts)

    def _note_ages(self, step: Step, verdicts: dict[str, Verdict]) -> None:
        """A result is as old as the oldest snapshot behind it."""
        times = [self.as_of[source] for source in step.after if source in self.as_of]
        for name, (_, result) in verdicts.items():
            if result and (ages := times + [result.time] * bool(result.evidence.unchecked)):
                for known_as in (name, step.key) if step.mapped else (name,):
                    self.as_of[known_as] = min(*ages, self.as_of.get(known_as, ages[0]))

    def state(self, key: str, name: str) -> State:
        """A graph asset is what its inner steps are, and a fan-out what its instances are."""
        state = self.verdicts[key][name].state
        for inner in self._inner.get(key, ()):
            part = self.state(inner, inner)
            if part == "failed" or (part == "snapshot" and state == "fresh"):
                state = part
            elif part not in CURRENT and state in CURRENT:
                state = "stale"
        return state

    def status(self, key: str, name: str) -> Status:
        verdict, subject = self.verdicts[key][name], self.subjects[key]
        found = self._judge.explain(subject, name, verdict)
        for inner in self._inner.get(key, ()):
            part = self.status(inner, inner)
            if part.state not in ("fresh", "missing") and (verdict.result or not part.is_current):
                found += part.reasons
        inside = f"{subject.step.base}/"
        kept: list[Reason] = [
            reason
            for reason in dict.fromkeys(found)
            if not (isinstance(reason, UpstreamPending) and reason.subject.startswith(inside))
        ]
        run_id = verdict.result.run_id if verdict.result else None
        return Status(self.state(key, name), tuple(kept or found[:1]), run_id, self.as_of.get(name))
