"""What history queries give, and how events are written as rows. Times are in nanoseconds."""

import json
from dataclasses import dataclass, field

from rivers import events
from rivers.events import Event, RunStatus
from rivers.metadata import MetadataValue, from_json, typed_metadata

to_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def read_event(kind: str, body: str) -> Event:
    event: Event = getattr(events, kind)(**json.loads(body))
    return event


@dataclass(frozen=True)
class RunRecord:
    run_id: str
    job_name: str | None
    status: RunStatus
    start_time: int
    end_time: int | None
    tags: list[tuple[str, str]]
    node_names: list[str]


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

    @classmethod
    def of(cls, run_id: str, event: Event) -> "StoredEvent":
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
            )
        details = {**vars(event), **getattr(event, "failure", {})}
        del details["step"], details["time"]
        plain = {key: v for key, v in details.items() if isinstance(v, str | int | float)}
        return cls(kind, event.step, run_id, event.time, typed_metadata(plain))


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
