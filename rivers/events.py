"""What happens in a run. History and views are both made from these events and nothing else.

Events are frozen and JSON-safe, and hold previews, never values. Each step ends in exactly one
`StepEnd`. Class and field names are part of the stored format.
"""

import time
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

Stream = Literal["stdout", "stderr", "logs"]
RunStatus = Literal["Queued", "Running", "Success", "Failure", "Canceled"]


class Table(TypedDict):
    columns: list[str]
    types: list[str]
    rows: list[list[str]]
    shape: list[int]


class Preview(TypedDict):
    """A bounded picture of a value. `text` fits on one line when the value has a richer form."""

    type: str
    text: str
    table: NotRequired[Table]
    image: NotRequired[str]
    html: NotRequired[str]


class Frame(TypedDict):
    place: str
    line: int
    function: str
    source: list[tuple[int, str]]


class Failure(TypedDict):
    """An error with the user's own frames, innermost last."""

    error: str
    reason: str
    frames: list[Frame]
    cause: NotRequired[str]
    hint: NotRequired[str]


class StepInfo(TypedDict):
    key: str
    kind: str
    outputs: list[str]
    after: list[str]
    """The keys of the steps it waits for."""
    parent: str | None
    kinds: list[str]
    group: str | None
    reads: NotRequired[list[str]]
    """Which outputs it needs, of the multi assets that it waits for."""


@dataclass(frozen=True)
class Event:
    time: int = field(default_factory=time.time_ns, kw_only=True)


@dataclass(frozen=True)
class RunStart(Event):
    run_id: str
    steps: list[StepInfo]
    job: str | None
    tags: list[tuple[str, str]]
    action: str | None = None


@dataclass(frozen=True)
class RunEnd(Event):
    status: RunStatus


@dataclass(frozen=True)
class StepEvent(Event):
    step: str


@dataclass(frozen=True)
class StepWaiting(StepEvent):
    """The step has its inputs, and a limit holds it back."""

    reason: str


@dataclass(frozen=True)
class StepStart(StepEvent):
    attempt: int
    place: str


@dataclass(frozen=True)
class StepNote(StepEvent):
    """Something the user should know about how the step ran."""

    text: str


@dataclass(frozen=True)
class Printed(StepEvent):
    stream: Stream
    text: str
    hook: str | None = None


@dataclass(frozen=True)
class Displayed(StepEvent):
    preview: Preview
    hook: str | None = None


@dataclass(frozen=True)
class AssetEvent(StepEvent):
    asset: str
    preview: Preview | None
    metadata: dict[str, dict[str, Any]]
    data_version: str | None
    code_version: str | None
    input_data_versions: list[tuple[str, str]]
    tags: list[str]
    partition: str | None = None


class Materialization(AssetEvent):
    pass


class Observation(AssetEvent):
    pass


class TaskOutput(AssetEvent):
    pass


class ActionCompleted(AssetEvent):
    pass


class Deletion(AssetEvent):
    pass


@dataclass(frozen=True)
class Partitioned(StepEvent):
    """A partitioned step runs as these instances, each for its keys. It has no other event."""

    instances: dict[str, list[str]]
    kept: int
    """How many more of its partitions were found up to date."""


@dataclass(frozen=True)
class FanOut(StepEvent):
    instances: list[str]


@dataclass(frozen=True)
class StepRetry(StepEvent):
    attempt: int
    delay: float
    failure: Failure


class StepEnd(StepEvent):
    pass


class StepSuccess(StepEnd):
    pass


@dataclass(frozen=True)
class StepCached(StepEnd):
    made_by: str
    """The id of the run whose result stands."""
    as_of: int | None = None
    """When the oldest snapshot behind the result was taken, if there is one."""


@dataclass(frozen=True)
class StepFailure(StepEnd):
    failure: Failure


@dataclass(frozen=True)
class StepSkipped(StepEnd):
    cause: str
    """The step whose failure it follows from."""


class StepCanceled(StepEnd):
    pass


@dataclass(frozen=True)
class HookEnd(StepEvent):
    hook: str
    error: str | None
