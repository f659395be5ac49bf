"""The state of a run and of each of its steps."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rivers import events
from rivers.events import AssetEvent, Event, Failure, RunStatus, StepInfo
from rivers.partitions.keys import name_at
from rivers_jupyter.views.output import Output

Replay = Callable[[str, str], list[Event]]
"""Gives the events of one step in an earlier run."""

_ENDINGS = {
    events.StepSuccess: "done",
    events.StepCached: "cached",
    events.StepFailure: "failed",
    events.StepSkipped: "skipped",
    events.StepCanceled: "canceled",
}
_WORST_ENDING_FIRST = "failed", "canceled", "skipped", "done", "cached"
ENDED = frozenset(_ENDINGS.values())


@dataclass
class StepView:
    key: str
    info: StepInfo
    own_state: str = "queued"
    started: int | None = None
    ended: int | None = None
    place: str = ""
    attempt: int = 0
    holdup: str = ""
    """What it waits for, or what it was skipped for."""
    notes: list[str] = field(default_factory=list)
    retries: list[Failure] = field(default_factory=list)
    failure: Failure | None = None
    results: dict[str, AssetEvent] = field(default_factory=dict)
    output: Output = field(default_factory=Output)
    made_by: str | None = None
    as_of: int | None = None
    instances: list["StepView"] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)
    """The states of its instances."""
    fan_out: "StepView | None" = None
    """The step that it is an instance of."""
    keys: Sequence[str] = ()
    """For an instance of a partitioned step."""
    made: set[str | None] = field(default_factory=set)
    kept: int | None = None
    """For a partitioned step: how many of its partitions were up to date, and left out."""

    @property
    def state(self) -> str:
        """A fan-out is as far along as its instances."""
        tally = self.tally
        if not self.instances:
            return self.own_state
        if sum(tally[state] for state in ENDED) < len(self.instances):
            return "running"
        return next(state for state in _WORST_ENDING_FIRST if tally[state])

    @property
    def seconds(self) -> float | None:
        if self.started is None:
            return None
        return (
            (self.ended if self.state in ENDED and self.ended else time.time_ns()) - self.started
        ) / 1e9

    def apply(self, event: Event) -> None:
        match event:
            case events.StepStart():
                self.own_state, self.started = "running", event.time
                self.place, self.attempt = event.place, event.attempt
            case events.StepEnd():
                self.own_state, self.ended = _ENDINGS[type(event)], event.time
                self.failure = getattr(event, "failure", None)
                self.holdup = getattr(event, "cause", "")
                if isinstance(event, events.StepCached):
                    self.made_by, self.as_of = event.made_by, event.as_of
            case events.AssetEvent():
                self.results[event.asset] = event
                self.made.add(event.partition)
            case events.Printed() | events.Displayed():
                self.output.add(event)
            case events.StepWaiting():
                self.own_state, self.holdup = "waiting", event.reason
            case events.StepRetry():
                self.own_state = "retrying"
                self.retries.append(event.failure)
            case events.StepNote():
                self.notes.append(event.text)
            case events.FanOut():
                self.instances = [StepView(key, self.info, fan_out=self) for key in event.instances]
                self.tally = Counter(queued=len(self.instances))
            case events.Partitioned():
                self.instances = [
                    StepView(key, self.info, fan_out=self, keys=keys)
                    for key, keys in event.instances.items()
                ]
                self.tally, self.kept = Counter(queued=len(self.instances)), event.kept
                self.own_state = "queued" if self.instances else "cached"

    def partition_states(self) -> Iterator[tuple[str, str]]:
        for instance in self.instances:
            made, state = instance.made if len(instance.keys) > 1 else (), instance.state
            yield from ((key, "done" if key in made else state) for key in instance.keys)


@dataclass(slots=True)
class Span:
    """One attempt at a step, in one place."""

    step: str
    place: str
    start: int
    end: int | None = None
    state: str = "running"


class RunView:
    def __init__(self, replay: Replay, past: Iterable[Event] = ()) -> None:
        self._replay = replay
        self.start: events.RunStart | None = None
        self.status: RunStatus = "Running"
        self.latest = 0
        self.steps: dict[str, StepView] = {}
        self._instances: dict[str, StepView] = {}
        self.spans: list[Span] = []
        self.open_spans: dict[str, Span] = {}
        self.expected: Mapping[str, float] = {}
        """The seconds that each step took when it last ran."""
        for event in past:
            self.apply(event)

    @property
    def seconds(self) -> float:
        end = time.time_ns() if self.status == "Running" else self.latest
        return (end - self.start.time) / 1e9 if self.start else 0

    def apply(self, event: Event) -> None:
        self.latest = event.time
        if isinstance(event, events.RunStart):
            self.start, self.status = event, "Running"
            self.steps = {info["key"]: StepView(info["key"], info) for info in event.steps}
        elif isinstance(event, events.RunEnd):
            self.status = event.status
        elif isinstance(event, events.StepEvent):
            step = self.steps.get(event.step) or self._instances[event.step]
            before = step.own_state
            step.apply(event)
            self._time(step, event)
            if isinstance(event, events.FanOut | events.Partitioned):
                for instance in step.instances:
                    # A batch gives each key's result under that key's own name.
                    names = instance.key, *(name_at(step.key, key) for key in instance.keys)
                    self._instances.update(dict.fromkeys(names, instance))
            if whole := step.fan_out:
                if (
                    step.keys
                    and isinstance(event, AssetEvent)
                    and (event.preview or event.metadata)
                ):
                    whole.results[event.asset] = event
                whole.tally[before] -= 1
                whole.tally[step.own_state] += 1
                whole.started, whole.ended = (
                    whole.started or step.started,
                    step.ended or whole.ended,
                )

    def every_step(self) -> list[StepView]:
        """With their instances."""
        return [
            *self.steps.values(),
            *{id(each): each for each in self._instances.values()}.values(),
        ]

    def _time(self, step: StepView, event: events.StepEvent) -> None:
        is_start = isinstance(event, events.StepStart)
        if (is_start or step.own_state != "running") and step.key in self.open_spans:
            span = self.open_spans.pop(step.key)
            span.end, span.state = event.time, "retrying" if is_start else step.own_state
        if is_start:
            self.spans.append(Span(step.key, step.place, event.time))
            self.open_spans[step.key] = self.spans[-1]

    def recall(self, step: StepView) -> None:
        """Fills in what a cached step gave and said when it ran. Only those on show need it."""
        if step.made_by and not step.results and not step.instances:
            for event in self._replay(step.made_by, step.key):
                if isinstance(event, events.AssetEvent | events.Printed | events.Displayed):
                    step.apply(event)

    def cut_short(self, status: RunStatus) -> None:
        """For a past run whose process died, and so left steps with no last event."""
        self.status = status
        for step in self.every_step():
            if step.own_state not in ENDED and step.kept is None:
                self.apply(events.StepCanceled(step.key, time=self.latest))
