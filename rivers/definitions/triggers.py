"""Schedules and sensors. Each is also a decorator, for the function that decides what to run."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any, ClassVar, Self

from rivers.definitions.contexts import STEP_LOGGER
from rivers.definitions.cron import Cron
from rivers.definitions.jobs import Tags
from rivers.definitions.settings import trust_seconds
from rivers.exceptions import RiversError, ScheduleDefinitionError, SensorDefinitionError


class ScheduleStatus(Enum):
    Running = "Running"
    Stopped = "Stopped"


class SensorStatus(Enum):
    Running = "Running"
    Stopped = "Stopped"


@dataclass(frozen=True)
class ScheduleEvaluationContext:
    scheduled_execution_time: datetime
    schedule_name: str
    log = STEP_LOGGER


@dataclass(frozen=True)
class SensorEvaluationContext:
    sensor_name: str
    cursor: str | None = None
    last_tick_time: datetime | None = None
    log = STEP_LOGGER


def interval_seconds(given: str | float) -> float:
    """Raises ValueError for what is no interval."""
    seconds = trust_seconds(given) if isinstance(given, str) else given
    if not isinstance(seconds, int | float) or seconds <= 0:
        raise ValueError(f"{given!r} is no interval. Give seconds, or text such as '30s' or '5m'.")
    return seconds


class Trigger:
    kind: ClassVar[str]
    refusal: ClassVar[type[RiversError]]
    rule: str
    """When it ticks, in words."""
    asset_selection: Sequence[object] | None = None

    def __init__(
        self,
        job_name: str | None,
        name: str | None,
        evaluation_fn: Callable[..., Any] | None,
        default_status: ScheduleStatus | SensorStatus,
        tags: Tags | None,
        description: str | None,
    ) -> None:
        self.job_name = getattr(job_name, "name", job_name)
        self._name, self.evaluation_fn = name, evaluation_fn
        self.default_status, self.tags, self.description = default_status, tags, description
        if not isinstance(self.job_name, str | None):
            raise self.refusal(f"Give a {self.kind} its job by name, as in job_name='nightly'.")
        if not isinstance(default_status, ScheduleStatus | SensorStatus):
            raise self.refusal(
                f"{self.name}: give default_status as rs.{type(self).__name__}Status.Running."
            )

    @property
    def name(self) -> str:
        named = self._name or getattr(self.evaluation_fn, "__name__", None)
        return named or f"{self.job_name}_{self.kind}"

    def __call__(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Decorate a function or, once there is one, call it."""
        if self.evaluation_fn is not None:
            return self.evaluation_fn(*args, **kwargs)
        finished = copy.copy(self)
        (finished.evaluation_fn,) = args
        return finished

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Schedule(Trigger):
    kind, refusal = "schedule", ScheduleDefinitionError

    def __init__(
        self,
        cron_schedule: str,
        job_name: str,
        name: str | None = None,
        evaluation_fn: Callable[..., Any] | None = None,
        default_status: ScheduleStatus = ScheduleStatus.Stopped,
        timezone: str | None = None,
        tags: Tags | None = None,
        description: str | None = None,
    ) -> None:
        super().__init__(job_name, name, evaluation_fn, default_status, tags, description)
        self.cron_schedule, self.timezone = cron_schedule, timezone
        self.rule = f"{cron_schedule} {timezone or 'UTC'}"
        try:
            self.cron = Cron(cron_schedule, timezone)
        except ValueError as problem:
            raise self.refusal(f"{self.name}: {problem}") from None


class Sensor(Trigger):
    kind, refusal = "sensor", SensorDefinitionError

    def __init__(
        self,
        job_name: str | None = None,
        name: str | None = None,
        evaluation_fn: Callable[..., Any] | None = None,
        minimum_interval: str | float = "30s",
        default_status: SensorStatus = SensorStatus.Stopped,
        asset_selection: Sequence[object] | None = None,
        tags: Tags | None = None,
        description: str | None = None,
    ) -> None:
        if callable(job_name):  # It is a bare decorator.
            job_name, evaluation_fn = None, job_name
        super().__init__(job_name, name, evaluation_fn, default_status, tags, description)
        self.minimum_interval, self.asset_selection = minimum_interval, asset_selection
        self.rule = f"every {minimum_interval}" + "s" * (not isinstance(minimum_interval, str))
        if job_name and asset_selection is not None:
            raise self.refusal(f"{self.name}: give job_name or asset_selection, not both.")
        try:
            self.seconds = interval_seconds(minimum_interval)
        except ValueError as problem:
            raise self.refusal(f"{self.name}: {problem}") from None
