"""Decides what happens next in a run. It has no clock and does no IO.

The engine tells it what happened, and `advance` answers with instructions. Every step gets
exactly one `End`, and the work is linear in the size of the graph.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rivers.planning.limits import Limits, Needs

Ending = Literal["success", "failure", "skipped", "canceled"]


class Demand(NamedTuple):
    key: str
    after: tuple[str, ...]
    """Outputs of other steps in this run."""
    outputs: tuple[str, ...]
    needs: Needs = ()
    retries: int = 0
    stage: int = 0
    """No step is ready until all steps of earlier stages have ended."""


class Ready(NamedTuple):
    """The inputs exist. Answer with `admit`, or with `succeeded` if it need not run."""

    key: str


class Blocked(NamedTuple):
    key: str
    limit: str


class Start(NamedTuple):
    """Answer with `succeeded`, `failed`, `stopped` or `refused`."""

    key: str
    attempt: int


class BackOff(NamedTuple):
    """Answer with `admit` once the step has waited."""

    key: str
    failures: int


class End(NamedTuple):
    key: str
    ending: Ending
    cause: str | None = None


Instruction = Ready | Blocked | Start | BackOff | End


@dataclass(slots=True)
class _Step:
    demand: Demand
    lacking: int
    fan_out: "_Step | None" = None
    state: Literal["waiting", "queued", "running", "ended"] = "waiting"
    failures: int = 0
    instances_left: int = 0
    withheld: list[str] = field(default_factory=list)


class Scheduler:
    def __init__(
        self, demands: Iterable[Demand], limits: Mapping[str, int], *, stop_on_failure: bool = False
    ) -> None:
        self._limits = Limits(limits)
        self._stop_on_failure = stop_on_failure
        self._halted = False
        self._steps: dict[str, _Step] = {}
        self._readers: defaultdict[str, list[_Step]] = defaultdict(list)
        self._open: Counter[int] = Counter()
        self._early: defaultdict[int, list[_Step]] = defaultdict(list)
        self._stage = 0
        self._instructions: list[Instruction] = []
        for demand in demands:
            self._add(demand)

    @property
    def done(self) -> bool:
        return not self._open

    def advance(self) -> list[Instruction]:
        while self._open and self._stage not in self._open:
            self._stage += 1
            for step in self._early.pop(self._stage, ()):
                self._offer(step)
        if not self._halted:
            for key in self._limits.grant():
                step = self._steps[key]
                step.state = "running"
                self._instructions.append(Start(key, step.failures + 1))
            for key, limit in self._limits.newly_blocked():
                if self._steps[key].state == "queued":
                    self._instructions.append(Blocked(key, limit))
        instructions, self._instructions = self._instructions, []
        return instructions

    def is_waiting(self, key: str) -> bool:
        return self._steps[key].state == "waiting"

    def admit(self, key: str) -> None:
        step = self._steps[key]
        if step.state == "waiting":
            step.state = "queued"
            self._limits.wait(key, step.demand.needs)

    def produced(self, key: str, output: str) -> None:
        """A step that is still running has stored an output."""
        step = self._steps[key]
        if step.failures < step.demand.retries:
            step.withheld.append(output)  # Another attempt could replace it under a reader.
        else:
            self._provide(output)

    def succeeded(self, key: str, instances: Sequence[Demand] = ()) -> None:
        """With instances, the step's outputs exist only once all of those have succeeded."""
        step = self._steps[key]
        step.instances_left = len(instances)
        for demand in instances:
            self._add(demand, step)
        self._end(step, "success")
        if step.fan_out:
            step = step.fan_out
            step.instances_left -= 1
        if not step.instances_left:
            for output in step.demand.outputs:
                self._provide(output)

    def failed(self, key: str, *, retryable: bool = True) -> None:
        step = self._steps[key]
        step.failures += 1
        if retryable and step.failures <= step.demand.retries and not self._halted:
            self._leave(step, "waiting")
            step.withheld.clear()
            self._instructions.append(BackOff(key, step.failures))
            return
        self._end(step, "failure")
        if not self._stop_on_failure:
            for output in step.withheld:
                self._provide(output)
        lost = list((step.fan_out or step).demand.outputs)
        while lost:
            for reader in self._readers.pop(lost.pop(), ()):
                if reader.state != "ended":
                    self._end(reader, "skipped", key)
                    lost += reader.demand.outputs
        if self._stop_on_failure:
            self.halt()

    def refused(self, key: str, limit: str) -> None:
        """Another run holds what the step needs. It waits for `reopen`."""
        step = self._steps[key]
        if self._halted:
            self._end(step, "canceled")
            return
        self._leave(step, "queued")
        self._limits.close(limit)
        self._limits.wait(key, step.demand.needs, first=True)

    def reopen(self) -> None:
        self._limits.reopen()

    def halt(self) -> None:
        """Start nothing more. Running steps still have to be answered for."""
        if not self._halted:
            self._halted = True
            for step in self._steps.values():
                if step.state in ("waiting", "queued"):
                    self._end(step, "canceled")

    def stopped(self, key: str) -> None:
        self.halt()
        self._end(self._steps[key], "canceled")

    def _add(self, demand: Demand, fan_out: _Step | None = None) -> None:
        step = self._steps[demand.key] = _Step(demand, len(demand.after), fan_out)
        self._open[demand.stage] += 1
        for output in demand.after:
            self._readers[output].append(step)
        if self._halted:
            self._end(step, "canceled")
        elif not step.lacking:
            self._offer(step)

    def _provide(self, output: str) -> None:
        for reader in self._readers.pop(output, ()):
            reader.lacking -= 1
            if not reader.lacking:
                self._offer(reader)

    def _offer(self, step: _Step) -> None:
        if step.demand.stage > self._stage:
            self._early[step.demand.stage].append(step)
        elif step.state == "waiting":
            self._instructions.append(Ready(step.demand.key))

    def _leave(self, step: _Step, state: Literal["waiting", "queued", "ended"]) -> None:
        if step.state == "running":
            self._limits.release(step.demand.needs)
        step.state = state

    def _end(self, step: _Step, ending: Ending, cause: str | None = None) -> None:
        self._leave(step, "ended")
        self._open[step.demand.stage] -= 1
        if not self._open[step.demand.stage]:
            del self._open[step.demand.stage]
        self._instructions.append(End(step.demand.key, ending, cause))
