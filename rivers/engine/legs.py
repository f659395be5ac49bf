"""The runs of a backfill.

One scheduler carries out all of them, so that code is fingerprinted and shipped once, and a key
can wait for an earlier one. Each leg is still a run of its own in history.
"""

from collections import Counter, OrderedDict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rivers.events import RunStatus
from rivers.history.recorder import Recorder
from rivers.history.records import LegFacts, key_json
from rivers.partitions.definitions import Multi
from rivers.partitions.strategies import BackfillStrategy
from rivers.planning.expansion import strategy_of
from rivers.planning.plan import Plan

_ENDINGS = {
    "success": "completed",
    "canceled": "canceled",
    "failure": "failed",
    "skipped": "failed",
}
_RANK = {"completed": 0, "canceled": 1, "failed": 2}


class Backfilling(NamedTuple):
    keys: Collection[str]
    width: int
    """How many legs may have steps running at once."""
    request: Mapping[str, object]
    """What it takes to ask for the same again."""


@dataclass(eq=False)
class Leg:
    id: str
    definition: object
    nodes: dict[str, None] = field(default_factory=dict)
    endings: dict[str, str] = field(default_factory=dict)
    """By key."""
    steps_left: int = 0
    has_begun: bool = False


class Legs:
    def __init__(
        self,
        plan: Plan,
        backfill: Backfilling | None,
        chosen: BackfillStrategy | None,
        run_id: str,
        recorder: Recorder,
    ) -> None:
        self._recorder, self._width = recorder, backfill.width if backfill else 0
        self._steps = dict(plan.steps) if backfill else {}
        self._of: dict[str, Leg] = {}
        self._admitted: set[str] = set()
        self._busy: Counter[Leg] = Counter()
        self._held: OrderedDict[Leg, list[str]] = OrderedDict()
        asked = set(backfill.keys if backfill else ())
        steps = [step for step in self._steps.values() if not asked.isdisjoint(step.keys)]
        strategies = {strategy_of(step, chosen) for step in steps}
        strategy = strategies.pop() if len(strategies) == 1 else BackfillStrategy.single_run()
        legs: dict[str, Leg] = {}
        for step in steps:
            keys = [key for key in step.keys if key in asked]
            group = strategy.group_of(keys[0])
            if group not in legs:
                legs[group] = Leg(f"{run_id}-{len(legs) + 1}", step.outputs[0].partitions_def)
            leg = self._of[step.key] = legs[group]
            leg.steps_left += 1
            leg.endings.update(dict.fromkeys(keys, "completed"))
            leg.nodes.update((output.name, None) for output in step.outputs if not step.parent)
        self._legs = list(legs.values())

    def described(self, backfill: Backfilling) -> dict[str, object]:
        due = {key for leg in self._legs for key in leg.endings}
        return {
            "keys": [key for key in backfill.keys if key in due],
            "is_multi": any(isinstance(leg.definition, Multi) for leg in self._legs),
            "runs": len(self._legs),
            "request": backfill.request,
        }

    def id_of(self, step: str) -> str | None:
        return self._of[step].id if step in self._of else None

    def adopt(self, split: str, instances: Collection[str]) -> None:
        if leg := self._of.get(split):
            leg.steps_left += len(instances)
            self._of.update(dict.fromkeys(instances, leg))
            self._steps.update(dict.fromkeys(instances, self._steps[split]))

    def may_start(self, step: str) -> bool:
        """If not, `release` gives it later."""
        leg = self._of.get(step)
        if leg is None:
            return True
        if leg not in self._busy:
            self._held.setdefault(leg, []).append(step)
            return False
        self._admitted.add(step)
        self._busy[leg] += 1
        return True

    def release(self) -> Iterator[str]:
        """Call it once all that has become ready is known. A leg that only waits holds no place."""
        for leg in [leg for leg, count in self._busy.items() if not count]:
            del self._busy[leg]
        while self._held and len(self._busy) < self._width:
            leg, steps = self._held.popitem(last=False)
            if leg.steps_left:
                self._admitted.update(steps)
                self._busy[leg] = len(steps)
                self._record(leg, "Running")
                yield from steps

    def ended(self, step: str, ending: str, failed_keys: Collection[str] = ()) -> None:
        leg = self._of.get(step)
        if leg is None:
            return
        if step in self._admitted:
            self._busy[leg] -= 1
        for key in leg.endings.keys() & (failed_keys or self._steps[step].keys):
            leg.endings[key] = max(leg.endings[key], _ENDINGS[ending], key=_RANK.__getitem__)
        leg.steps_left -= 1
        if not leg.steps_left:
            worst = max(leg.endings.values(), key=_RANK.__getitem__)
            statuses: tuple[RunStatus, ...] = "Success", "Canceled", "Failure"
            self._record(leg, statuses[_RANK[worst]])

    def _record(self, leg: Leg, status: RunStatus) -> None:
        if status != "Running" or not leg.has_begun:
            leg.has_begun = True
            partition = key_json(leg.definition, [*leg.endings])
            endings = {} if status == "Running" else leg.endings
            self._recorder.set_leg(LegFacts(leg.id, status, [*leg.nodes], partition, endings))
