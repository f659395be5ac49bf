"""A backfill in history is one row of `runs`, with a row under it for each of its own runs."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from rivers.exceptions import NodeNotFoundError
from rivers.history.store import Store
from rivers.partitions.keys import PartitionKey, key_from

BackfillStatus = Literal[
    "Requested", "InProgress", "CompletedSuccess", "CompletedFailed", "Canceled", "dry_run"
]
_STATUSES: dict[str, BackfillStatus] = {
    "Queued": "Requested",
    "Running": "InProgress",
    "Success": "CompletedSuccess",
    "Failure": "CompletedFailed",
    "Canceled": "Canceled",
}


@dataclass(frozen=True)
class BackfillRecord:
    backfill_id: str
    status: BackfillStatus
    total_partitions: int
    completed_partitions: int
    failed_partitions: int
    canceled_partitions: int
    run_ids: list[str] = field(repr=False)
    tags: list[tuple[str, str]]
    action: str | None
    partition_keys: list[PartitionKey] = field(repr=False)
    request: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class BackfillResult:
    backfill_id: str
    status: BackfillStatus
    num_partitions: int
    num_runs: int
    completed: int
    failed: int
    canceled: int
    run_ids: list[str] = field(repr=False)
    partition_keys: list[PartitionKey] = field(repr=False)

    @property
    def is_dry_run(self) -> bool:
        return self.status == "dry_run"

    @classmethod
    def of(cls, record: BackfillRecord) -> "BackfillResult":
        counts = record.completed_partitions, record.failed_partitions, record.canceled_partitions
        sizes = record.total_partitions, len(record.run_ids)
        return cls(
            record.backfill_id,
            record.status,
            *sizes,
            *counts,
            record.run_ids,
            record.partition_keys,
        )


def read_backfill(store: Store, backfill_id: str) -> BackfillRecord:
    store.recover()
    rows = store.database.rows(
        "SELECT number, status, tags, action, details FROM runs "
        "WHERE id = ? AND parent IS NULL AND details IS NOT NULL",
        (backfill_id,),
    )
    if not rows:
        raise NodeNotFoundError(f"There is no backfill {backfill_id!r} on this storage.")
    number, status, tags, action, details = rows[0]
    planned = json.loads(details)
    legs = store.database.rows("SELECT details FROM runs WHERE parent = ?", (number,))
    endings = [ending for (text,) in legs for ending in json.loads(text).values()]
    completed = endings.count("completed")
    failed = endings.count("failed")
    total = len(planned["keys"])
    is_going = status in ("Queued", "Running")
    return BackfillRecord(
        backfill_id,
        _STATUSES[status],
        total,
        completed,
        failed,
        endings.count("canceled") if is_going else total - completed - failed,
        [f"{backfill_id}-{n + 1}" for n in range(planned["runs"])],
        [(key, value) for key, value in json.loads(tags)],
        action,
        [key_from([key], is_multi=planned["is_multi"] and "=" in key) for key in planned["keys"]],
        planned["request"],
    )
