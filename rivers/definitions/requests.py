"""What schedules and sensors ask for, and the limits on the queue that it goes into."""

from collections.abc import Sequence
from dataclasses import dataclass

from rivers.definitions.compute import check_limit
from rivers.definitions.jobs import Tags
from rivers.exceptions import ConfigurationError
from rivers.partitions.keys import KeyLike, PartitionKeyRange
from rivers.partitions.strategies import BackfillStrategy


@dataclass(frozen=True)
class SkipReason:
    message: str = ""


@dataclass(frozen=True)
class RunRequest:
    run_key: str | None = None
    """One schedule or sensor launches each key once, ever."""
    tags: Tags | None = None
    partition_key: KeyLike | None = None
    job_name: str | None = None


@dataclass(frozen=True)
class BackfillRequest:
    """With no selection, it is for the assets of the schedule's or the sensor's own target."""

    selection: Sequence[object] | None = None
    partition_keys: Sequence[KeyLike] | None = None
    partition_range: PartitionKeyRange | None = None
    strategy: BackfillStrategy | None = None
    failure_policy: str = "continue"
    max_concurrency: int = 4
    tags: Tags | None = None
    only_stale: bool = False
    run_key: str | None = None


@dataclass(frozen=True)
class SensorResult:
    """What one tick comes to. Trying a schedule or a sensor gives one too."""

    run_requests: Sequence[RunRequest | BackfillRequest] | None = ()
    skip_reason: SkipReason | str | None = None
    cursor: str | None = None


@dataclass(frozen=True)
class TagConcurrencyLimit:
    key: str
    limit: int
    value: str | None = None
    per_unique_value: bool = False

    def __post_init__(self) -> None:
        check_limit(f"The limit for the tag {self.key!r}", self.limit)
        if self.value is not None and self.per_unique_value:
            raise ConfigurationError(
                f"The tag {self.key!r}: give a value or per_unique_value, not both."
            )


@dataclass(frozen=True)
class RunQueueConfig:
    max_concurrent_runs: int = 10
    tag_concurrency_limits: Sequence[TagConcurrencyLimit] = ()

    def __post_init__(self) -> None:
        check_limit("max_concurrent_runs", self.max_concurrent_runs)
        limits = self.tag_concurrency_limits
        if not isinstance(limits, list | tuple) or not all(
            isinstance(each, TagConcurrencyLimit) for each in limits
        ):
            raise ConfigurationError(
                "Give tag_concurrency_limits as a list of rs.TagConcurrencyLimit."
            )
