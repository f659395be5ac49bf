"""The ticks of a cron schedule in a time zone. Times are seconds since the epoch."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from rivers.partitions.grids import cron_ticks
from rivers.spelling import suggest


@dataclass(frozen=True)
class Cron:
    """When clocks go forward, a skipped time ticks just after. When they go back, it ticks once."""

    text: str
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.following(0) is None:
            raise ValueError(f"{self.text!r} never comes round. Check its day and month.")

    @property
    def zone(self) -> tzinfo:
        try:
            return UTC if self.timezone is None else ZoneInfo(self.timezone)
        except (LookupError, ValueError, TypeError, OSError):
            advice = suggest(str(self.timezone), available_timezones())
            raise ValueError(f"{self.timezone!r} is no time zone. {advice}") from None

    def _after(self, moment: float) -> Iterator[float]:
        ticks = cron_ticks(self.text, datetime.fromtimestamp(moment, self.zone))
        return (tick for tick in map(datetime.timestamp, ticks) if tick > moment)

    def following(self, moment: float) -> float | None:
        return next(self._after(moment), None)

    def latest(self, after: float, now: float) -> float | None:
        """The last tick in that stretch. It does not count through all those of a long outage."""
        first, span = self.following(after), 60.0
        while first is not None and first <= now:
            recent = itertools.takewhile(
                lambda tick: tick <= now, self._after(max(after, now - span))
            )
            if ticks := list(recent):
                return ticks[-1]
            span *= 16
        return None
