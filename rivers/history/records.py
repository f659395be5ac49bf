"""What history queries give, and how events are written as rows. Times are in nanoseconds."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rivers import events
from rivers.events import Event, RunStatus
from rivers.metadata import MetadataValue, from_json, typed_metadata
from rivers.partitions.keys import MultiKey, PartitionKey, SingleKey

to_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_texts(values: Iterable[object]) -> list[str]:
    """In one call, since setting the encoder up takes longer than a small value does."""
    joint = os.urandom(12).hex()
    text = to_text([item for value in values for item in (value, joint)])
    return f"{text[1:-1]},".split(f',"{joint}",')[:-1]


def read_event(kind: str, body: str) -> Event:
    event: Event = getattr(events, kind)(**json.loads(body))
    return event


def key_json(definition: Any, keys: Sequence[str]) -> str:
    """A list for one dimension, and a dict of lists for several."""
    key = definition.key_of(keys)
    return to_text(key.keys if isinstance(key, MultiKey) else key.key)


def read_key(text: str | None) -> PartitionKey | None:
    stored = json.loads(text or "null")
    if stored is None:
        return None
    return MultiKey(stored) if isinstance(stored, dict) else SingleKey(stored)


class RunFacts(NamedTuple):
    """What is recorded of a run before it starts."""

    id: str
    job: str | None
    tags: Sequence[tuple[str, str]]
    action: str | None = None
    partition: str | None = None
    priority: int = 0
    launched_by: str = "manual"


class LegFacts(NamedTuple):
    id: str
    status: RunStatus
    nodes: Sequence[str]
    partition: str
    endings: Mapping[str, str]


@dataclass(frozen=True)
class RunRecord:
    run_id: str
    job_name: str | None
    status: RunStatus
    start_time: int
    end_time: int | None
    tags: list[tuple[str, str]]
    node_names: list[str]
    partition_key: PartitionKey | None = None
    action: str | None = None
    priority: int = 0
    launched_by: str = "manual"
    """`manual`, or else `schedule`, `sensor`, `condition` or `backfill`, a colon and a name."""


@dataclass(frozen=True)
class StoredEvent:
    event_type: str
    asset_key: str
    run_id: str
    timestamp: int
    metadata: dict[str, MetadataValue]
    data_version: str | None = None
    code_version: str | None = None
    input_data_versions: list[tuple[str, str]] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    partition_key: PartitionKey | None = None

    @classmethod
    def of(cls, run_id: str, event: Event, partition: str | None) -> "StoredEvent":
        assert isinstance(event, events.StepEvent)
        kind = type(event).__name__
        if isinstance(event, events.AssetEvent):
            return cls(
                kind,
                event.asset,
                run_id,
                event.time,
                {key: from_json(fact) for key, fact in event.metadata.items()},
                event.data_version,
                event.code_version,
                [(name, version) for name, version in event.input_data_versions],
                event.tags,
                read_key(partition),
            )
        details = {**vars(event), **getattr(event, "failure", {})}
        del details["step"], details["time"]
        plain = {key: v for key, v in details.items() if isinstance(v, str | int | float)}
        name = event.step.partition("@")[0] if partition else event.step
        facts = typed_metadata(plain)
        return cls(kind, name, run_id, event.time, facts, partition_key=read_key(partition))


@dataclass(frozen=True)
class StepLogs:
    step_key: str
    stdout: str = ""
    stderr: str = ""
    logs: str = ""


@dataclass(frozen=True)
class AssetRecord:
    asset_key: str
    tags: list[str]
    kinds: list[str]
    group: str | None
    code_version: str | None
    last_run_id: str | None = None
    last_timestamp: int | None = None
    last_data_version: str | None = None
    last_input_data_versions: list[tuple[str, str]] = field(default_factory=list)
