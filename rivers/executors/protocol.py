"""The messages between the calling process and a worker, beside those of the step itself."""

from typing import NamedTuple

from rivers.steps.failures import PackedError
from rivers.steps.messages import Outcome, Request, Unloadable


class Assignment(NamedTuple):
    request: Request
    parcel: bytes
    cells: dict[str, tuple[str, list[str]]]
    """The name and lines of each cell that the worker has not been sent yet."""
    libraries: tuple[str, ...]


class Preload(NamedTuple):
    """Libraries to import now, so that the first run does not wait for them."""

    modules: list[str]


class Rest(NamedTuple):
    """The run is over."""


class Release(NamedTuple):
    tokens: list[str]


class Released(NamedTuple):
    faults: str


class Fetch(NamedTuple):
    """Asks for a global that only an input refers to. The answer is a parcel, or None."""

    module: str
    name: str


class Finished(NamedTuple):
    outcome: Outcome | Unloadable
    error: PackedError
    imported: dict[str, tuple[str, object]]
    """The file and its signature, for each of the user's modules that the step brought in."""


class Logged(NamedTuple):
    """The fields of a log record, for the caller's own handlers."""

    fields: dict[str, object]
