"""Evaluates every asset's condition, upstream first, on sets of keys."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rivers.automation.facts import Facts
from rivers.automation.launches import launch_for
from rivers.definitions.conditions import AutomationCondition
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.fingerprints.hashing import hash_of
from rivers.history.agenda import Launch, Position
from rivers.partitions.keys import name_at
from rivers.reasons import CURRENT
from rivers.repository.asking import ByAsset
from rivers.repository.collector import collector_paused
from rivers.repository.orders import Order
from rivers.repository.repository import CodeRepository
from rivers.repository.status import Check

# These compare with the last evaluation, so they have to be looked at in every one.
_REMEMBERING = frozenset(
    (
        "since",
        "newly_true",
        "newly_updated",
        "handled",
        "code_version_changed",
        "data_version_changed",
    )
)


class Explanation(NamedTuple):
    """For how many keys a condition held. An operand that could not matter is left out."""

    condition: AutomationCondition
    true: int
    of: int
    operands: list["Explanation"]

    def lines(self, depth: int = 0) -> Iterator[str]:
        count = f" ({self.true:,} of {self.of:,})" * (self.of > 1)
        yield f"{'  ' * depth}{'✓' if self.true else '✕'} {self.condition}{count}"
        is_plain = self.condition.kind == "not" or (depth and self.condition.label)
        for operand in () if is_plain else self.operands:
            yield from operand.lines(depth + 1)

    def __str__(self) -> str:
        return "\n".join(self.lines())


@dataclass
class Evaluation:
    explanations: dict[str, Explanation]
    launch: Launch | None
    cursor: str


class _Evaluator:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def of(
        self,
        condition: AutomationCondition,
        name: str,
        keys: set[str],
        told: list[Explanation],
        path: str,
    ) -> set[str]:
        operands: list[Explanation] = []
        if condition.operands:
            true = self._combined(condition, name, keys, operands, path)
        else:
            true = self._facts.holding(condition, name, keys)
        told.append(Explanation(condition, len(true), len(keys), operands))
        return true

    def _combined(
        self,
        condition: AutomationCondition,
        name: str,
        keys: set[str],
        told: list[Explanation],
        path: str,
    ) -> set[str]:
        kind, first = condition.kind, condition.operands[0]
        if kind in ("all_of", "any_of"):
            undecided = keys
            for operand in condition.operands:
                remembers = not _REMEMBERING.isdisjoint(operand.kinds)
                if undecided or remembers:
                    true = self.of(operand, name, keys if remembers else undecided, told, path)
                    undecided = undecided & true if kind == "all_of" else undecided - true
            return undecided if kind == "all_of" else keys - undecided
        if kind.endswith("deps_match"):
            matched, unmatched = set[str](), set[str]()
            for source, reads in self._facts.reads(name, keys):
                wanted = {each for read in reads.values() for each in read}
                true = self.of(first, source, wanted, told, f"{path} {source}")
                matched.update(key for key in keys if not true.isdisjoint(reads[key]))
                unmatched.update(key for key in keys if not true.issuperset(reads[key]))
            return matched if kind == "any_deps_match" else keys - unmatched
        true = self.of(first, name, keys, told, path)
        if kind == "not":
            return keys - true
        note = f"{hash_of(repr(condition))} {path}"
        earlier = set(self._facts.before.get(note, ()))
        if kind == "since":
            true = true | (
                (earlier & keys) - self.of(condition.operands[1], name, keys, told, path)
            )
        self._facts.after[note] = sorted(true)
        return true - earlier if kind == "newly_true" else true


def conditioned(repo: CodeRepository) -> dict[str, AutomationCondition]:
    found = ((name, repo.graph.producer[name].definition.condition) for name in repo.graph.public)
    return {name: condition for name, condition in found if condition is not None}


@collector_paused()
def evaluate(
    repo: CodeRepository, position: Position, now: float, known: dict[str, Fingerprint]
) -> Evaluation:
    """`known` has fingerprints to reuse, and gets those that only new code can change."""
    conditions = conditioned(repo)
    check = Check(repo.graph, repo.storage.store, conditions, known=known)
    known.update(
        (k, each)
        for k, each in check.judge.fingerprints.items()
        if k not in known and each.is_fixed
    )
    facts = Facts(repo, check, json.loads(position.cursor or "{}"), position.last_time, now)
    evaluator, explanations = _Evaluator(facts), {}
    for name in (
        name for step in check.bases.values() for name in step.names if name in conditions
    ):
        told: list[Explanation] = []
        if keys := evaluator.of(conditions[name], name, set(facts.states(name)), told, name):
            facts.requested[name] = keys
        explanations[name] = told[0]
    launch = launch_for(repo, _order(facts)) if facts.requested else None
    for note, asked in facts.before.items():
        name, _, key = note.removeprefix("asked ").partition("@")
        is_due = name in explanations and facts.states(name).get(key) not in (*CURRENT, None)
        if note.startswith("asked ") and is_due:
            facts.after[note] = asked
    for name, keys in facts.requested.items() if launch else ():
        facts.after[f"requested {name}"] = sorted(keys)
        for key in keys:
            note = f"asked {name_at(name, key)}"
            tries = facts.after[note][3] + 1 if note in facts.after else 1
            asked = launch and launch.run.id, facts.fingerprint(name, key), facts.mark(name, key)
            facts.after[note] = [*asked, tries]
            facts.after.pop(f"stuck {name_at(name, key)}", None)
    return Evaluation(explanations, launch, json.dumps(facts.after, sort_keys=True))


def _order(facts: Facts) -> Order:
    """What a run would find up to date is forced. The rest runs only if it is still stale."""
    wanted = {name: set(keys) for name, keys in facts.requested.items()}
    todo = list(wanted)
    while todo:
        name = todo.pop()
        for source, reads in facts.reads(name, wanted[name]):
            lacking = {
                k
                for read in reads.values()
                for k in read
                if facts.states(source).get(k) not in CURRENT
            }
            if facts.is_carried(source) and lacking - wanted.get(source, set()):
                wanted.setdefault(source, set()).update(lacking)
                todo.append(source)
    forced = set()
    for name, key in ((name, key) for name, keys in facts.requested.items() for key in keys):
        pending = [
            each for each in getattr(facts.subject(name, key), "pending", ()) if "/" not in each
        ]
        if facts.states(name).get(key) in CURRENT or (
            pending and wanted.keys().isdisjoint(pending)
        ):
            forced.add(name_at(name, key))
    keys = {name: sorted(own) for name, own in wanted.items() if any(own)}
    return Order(
        list(wanted),
        only_stale=True,
        force=frozenset(forced),
        stop_on_failure=False,
        partitions=ByAsset(keys) if keys else None,
        launched_by="condition:",
        trusts_observations=True,
    )
