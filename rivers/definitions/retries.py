"""When a failed step is tried again, and after how long."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from rivers.exceptions import ConfigurationError


class FailureReason(Enum):
    ERROR = "error"
    OUT_OF_MEMORY = "out_of_memory"
    TIMEOUT = "timeout"
    INFRASTRUCTURE = "infrastructure"
    CANCELLED = "cancelled"


class RetryOn(Enum):
    ALL = "all"
    TRANSIENT = "transient"


_TRANSIENT = (FailureReason.OUT_OF_MEMORY, FailureReason.TIMEOUT, FailureReason.INFRASTRUCTURE)
# Keeps factor ** n inside a float, and a wait inside what the system can time.
_LONGEST_WAIT = 365 * 86400.0


@dataclass(frozen=True)
class Backoff:
    """The wait after failure n: schedule[n-1] * factor**(n-1) + step * n, in seconds."""

    schedule: tuple[float, ...]
    step: float = 0
    factor: float = 1
    max_delay: float | None = None
    jitter: float = 0
    """A fraction: 0.1 spreads each wait by up to 10% either way."""

    def __post_init__(self) -> None:
        numbers = (*self.schedule, self.step, self.factor, self.max_delay or 0, self.jitter)
        if not self.schedule or not all(isinstance(n, int | float) and n >= 0 for n in numbers):
            raise ConfigurationError("Backoff: give each delay as seconds, zero or more.")
        if self.jitter > 1 or self.factor < 1:
            raise ConfigurationError("Backoff: keep jitter from 0 to 1, and factor at 1 or more.")

    @staticmethod
    def constant(delay: float, *, max_delay: float | None = None, jitter: float = 0) -> Backoff:
        return Backoff((delay,), max_delay=max_delay, jitter=jitter)

    @staticmethod
    def linear(
        step: float, initial: float = 0, *, max_delay: float | None = None, jitter: float = 0
    ) -> Backoff:
        return Backoff((initial,), step=step, max_delay=max_delay, jitter=jitter)

    @staticmethod
    def exponential(
        initial: float, factor: float = 2, *, max_delay: float | None = None, jitter: float = 0
    ) -> Backoff:
        return Backoff((initial,), factor=factor, max_delay=max_delay, jitter=jitter)

    @staticmethod
    def fixed(
        schedule: Sequence[float], *, max_delay: float | None = None, jitter: float = 0
    ) -> Backoff:
        """One wait for each failure. The last one repeats."""
        return Backoff(tuple(schedule), max_delay=max_delay, jitter=jitter)

    def delay(self, failures: int, luck: float = 0) -> float:
        """The wait after this many failures. `luck`, from -1 to 1, places it in the jitter."""
        exponent = min(failures - 1, 200 / math.log10(self.factor + 1))
        base = self.schedule[min(failures, len(self.schedule)) - 1]
        wait = base * math.pow(self.factor, exponent) + self.step * failures
        cap = _LONGEST_WAIT if self.max_delay is None else self.max_delay
        return min(wait, cap) * (1 + self.jitter * luck)


@dataclass(frozen=True)
class RetryPolicy:
    max_retries: int = 1
    backoff: Backoff | None = None
    retry_on: RetryOn | Sequence[type[BaseException] | FailureReason] = RetryOn.ALL

    def __post_init__(self) -> None:
        if not isinstance(self.max_retries, int) or self.max_retries < 0:
            raise ConfigurationError("RetryPolicy: max_retries must be a whole number, 0 or more.")
        if not isinstance(self.backoff, Backoff | None):
            raise ConfigurationError("RetryPolicy: give backoff as in rs.Backoff.constant(5).")
        if not isinstance(self.retry_on, RetryOn) and not (
            isinstance(self.retry_on, list | tuple) and all(map(_is_cause, self.retry_on))
        ):
            raise ConfigurationError(
                "RetryPolicy: retry_on must be a RetryOn, "
                "or a list of exception types and FailureReasons."
            )

    def covers(self, error: BaseException, reason: FailureReason) -> bool:
        if isinstance(self.retry_on, RetryOn):
            return self.retry_on is RetryOn.ALL or reason in _TRANSIENT
        # By name, since running an exception's cell again makes a new class.
        lineage = {(base.__module__, base.__qualname__) for base in type(error).__mro__}
        return any(
            cause is reason
            if isinstance(cause, FailureReason)
            else (cause.__module__, cause.__qualname__) in lineage
            for cause in self.retry_on
        )


def _is_cause(cause: object) -> bool:
    return isinstance(cause, FailureReason) or (
        isinstance(cause, type) and issubclass(cause, BaseException)
    )
