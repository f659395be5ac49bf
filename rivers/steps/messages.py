"""What passes between the engine and a step."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rivers.definitions.actions import Outcome as ActionOutcome
from rivers.definitions.arguments import Argument, Role, Share, Source
from rivers.definitions.record import OutputDef
from rivers.events import AssetEvent, Event, Failure
from rivers.fingerprints.past import Stored
from rivers.fingerprints.probes import Evidence
from rivers.fingerprints.readers import Foresight
from rivers.io_handlers.value_store import ValueStore

Input = Stored | list[Stored] | dict[str, Stored]
"""One value, those of a fan-out, or partitions by key."""


class Work(NamedTuple):
    """All of a step that is known when the run starts. It holds user code, so it is shipped."""

    role: Role
    verb: Callable[..., Any]
    own: OutputDef
    outputs: tuple[OutputDef, ...]
    unselected: tuple[str, ...]
    arguments: tuple[Argument, ...]
    config: Any
    returns: Any
    is_async: bool
    foresight: Foresight
    generators: tuple[Any, ...] = ()
    caches: tuple[Any, ...] = ()
    action: tuple[str, ActionOutcome] | None = None
    """Its verb, and the most that it may do."""


WORK_RECORDS = Work, OutputDef, Argument, Source, Foresight


class Request(NamedTuple):
    """One attempt at a step. It is plain data."""

    key: str
    run_id: str
    attempt: int
    store: ValueStore
    inputs: Mapping[str, Input]
    """By parameter. An input that history does not know of is left out."""
    generator_states: Mapping[str, str]
    item: str | None = None
    """For an instance of a fan-out: the parameter that takes its item."""
    share: Share | None = None


class Product(NamedTuple):
    step: str
    stored: Stored
    event: AssetEvent | None
    """None for an item of a fan-out."""


class Outcome(NamedTuple):
    step: str
    products: tuple[Product, ...] = ()
    failure: Failure | None = None
    error: BaseException | None = None
    canceled: bool = False
    evidence: Evidence | None = None
    failed_keys: Mapping[str, str] = {}
    """If the step marked only these as failed, with their errors, its other partitions stand."""


class Unloadable(NamedTuple):
    """A worker could not rebuild the step's code, so none of it has run."""

    step: str
    reason: str


Message = Event | Product | Outcome | Unloadable
Report = Callable[[Message], None]
