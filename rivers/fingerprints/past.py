"""The record of a step that succeeded: what went into it, and what came out."""

from collections.abc import Mapping
from typing import NamedTuple

from rivers.fingerprints.probes import Evidence, Probe
from rivers.pickling.blobs import Blob


class Stored(NamedTuple):
    """An output that exists. It has no blob if a handler has it, or if it has no value."""

    name: str
    blob: Blob | None
    version: str
    data_version: str | None
    is_handled: bool = False
    """Whether a value was given to a handler."""


class PastResult(NamedTuple):
    run: int
    run_id: str
    time: int
    evidence: Evidence
    outputs: dict[str, Stored]


class Makeup(NamedTuple):
    """What went into a result, part by part. It is read only to explain a change."""

    parts: Mapping[str, str]
    inputs: Mapping[str, str]


class PastFailure(NamedTuple):
    recipe: str
    error: str
    probes: list[Probe]
    """What the step had read by then. Once that changes, the failure says nothing more."""
