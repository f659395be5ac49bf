"""Half-open windows on a naive clock, which is the same in every time zone. Now is by UTC."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from rivers.exceptions import PartitionDefinitionError
from rivers.partitions.keys import MOST_KEYS, checked_keys, refuse_too_many

Moment = datetime | date | str
_SECOND = timedelta(seconds=1)
_ISO_LENGTHS = {"%Y-%m-%d": 10, "%Y-%m-%dT%H:00": 16, "%Y-%m-%dT%H:%M": 16, "%Y-%m-%dT%H:%M:%S": 19}
_DAYS_SAMPLED = (0, 0.55, 13.3, 45, 200, 400, 1500)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def as_moment(given: Moment) -> datetime:
    try:
        moment = datetime.fromisoformat(given if isinstance(given, str) else given.isoformat())
    except (ValueError, AttributeError):
        raise PartitionDefinitionError(
            f"{given!r} is no date. Give a datetime, or text such as '2024-01-31'."
        ) from None
    if moment.utcoffset():
        raise PartitionDefinitionError(
            f"{given!r} has a time zone, and windows are the same in all of them. Leave it out."
        )
    return moment.replace(tzinfo=None)


def cron_ticks(cron: str, after: datetime, *, reverse: bool = False) -> Iterator[datetime]:
    """Raises ValueError for text that is no cron schedule."""
    from cronsim import CronSim, CronSimError

    try:
        return iter(CronSim(cron, after, reverse=reverse))
    except (CronSimError, AttributeError) as error:
        raise ValueError(
            f"{cron!r} is no cron schedule ({str(error).lower()}). Give five fields, as in "
            "'0 6 * * *', or six with seconds first."
        ) from None


@functools.lru_cache(maxsize=1 << 17)
def _cron_shifted(cron: str, start: datetime, windows: int) -> datetime:
    """Every check asks this of every key, and finding a tick takes longer than the rest of it."""
    ticks = cron_ticks(cron, start, reverse=windows < 0)
    return next(itertools.islice(ticks, abs(windows) - 1, None))


@dataclass(frozen=True)
class Grid:
    start: datetime
    cron: str | None
    seconds: float | None
    end: datetime | None
    fmt: str

    @staticmethod
    def aligned(start: datetime, seconds: int, end: Moment | None, fmt: str) -> Grid:
        first = start + (datetime.min - start) % timedelta(seconds=seconds)
        return Grid(first, None, seconds, None if end is None else as_moment(end), fmt)

    def __post_init__(self) -> None:
        if (self.cron is None) == (self.seconds is None):
            raise PartitionDefinitionError("Give either cron_schedule or interval_seconds.")
        if self.cron is None and not (isinstance(self.seconds, int | float) and self.seconds >= 1):
            raise PartitionDefinitionError(f"interval_seconds is {self.seconds!r}. Give 1 or more.")
        try:
            first = next(self.ticks(self.start), None)
        except ValueError as error:
            raise PartitionDefinitionError(str(error)) from None
        if first is None or (self.end and self.end <= first):
            raise PartitionDefinitionError(
                f"No window starts from {self.start} and before {self.end}. Give a later end."
            )
        for start in self.sample():
            (key,) = checked_keys(start.strftime(self.fmt))
            if self.start_of(key) != start or self.key_at(start) != key:
                raise PartitionDefinitionError(
                    f"fmt={self.fmt!r} writes {start} as {key!r}, which does not read back as "
                    "that time. Give a fmt with every field that the windows differ in."
                )

    def ticks(self, since: datetime) -> Iterator[datetime]:
        """The starts of windows from this moment on, whatever the grid's own start and end."""
        if self.cron is not None:
            ticks = cron_ticks(self.cron, since - _SECOND)
            return itertools.dropwhile(lambda tick: tick < since, ticks)
        step = timedelta(seconds=self.seconds or 0)
        first = since + (self.start - since) % step
        return itertools.accumulate(itertools.repeat(step), initial=first)  # type: ignore[arg-type]

    def sample(self) -> list[datetime]:
        """Enough starts of windows to tell how two grids, or a grid and a format, get on."""
        spread = (self.ticks(self.start + timedelta(days)) for days in _DAYS_SAMPLED)
        starts = (tick for ticks in spread for tick in itertools.islice(ticks, 8))
        return [start for start in starts if not self.end or start < self.end]

    def shifted(self, start: datetime, windows: int) -> datetime:
        if self.cron is None or not windows:
            return start + timedelta(seconds=windows * (self.seconds or 0))
        return _cron_shifted(self.cron, start, windows)

    def last_complete(self, at: datetime) -> datetime | None:
        """The start of the last window that had closed by then."""
        following = next(self.ticks(at.replace(microsecond=0) + _SECOND))
        start = self.shifted(following, -2)
        if self.end:
            start = min(start, self.shifted(next(self.ticks(self.end)), -1))
        return start if start >= self.start else None

    def key_at(self, start: datetime) -> str:
        if length := _ISO_LENGTHS.get(self.fmt):
            return start.isoformat()[:length]  # Three times as fast as strftime.
        return start.strftime(self.fmt)

    def start_of(self, key: str) -> datetime | None:
        """ISO 8601 is understood too, unless the grid's own format could be taken for it."""
        start = None
        if self.fmt in _ISO_LENGTHS or not self.fmt.startswith("%Y"):
            try:
                start = datetime.fromisoformat(key) if key[4:5] == "-" else None
            except ValueError:  # `suppress` would take longer than all the rest.
                start = None
        if start is None or self.fmt not in _ISO_LENGTHS:
            with suppress(ValueError):
                start = datetime.strptime(key, self.fmt)
        return None if start is None or start.tzinfo else start

    def is_tick(self, start: datetime) -> bool:
        if self.cron is not None:
            return _cron_shifted(self.cron, start - _SECOND, 1) == start
        return next(self.ticks(start)) == start

    def can_exist(self, start: datetime) -> bool:
        return self.start <= start < (self.end or datetime.max) and self.is_tick(start)

    def exists(self, start: datetime) -> bool:
        return self.can_exist(start) and (self.end is not None or start <= now())

    def _last(self) -> datetime:
        return self.shifted(
            next(self.ticks(self.end or now().replace(microsecond=0) + _SECOND)), -1
        )

    def keys(self, *, complete: bool) -> tuple[str, ...]:
        last = self.last_complete(now()) if complete else self._last()
        return _keys_upto(self, last) if last else ()

    def extent(self) -> str:
        first, last = next(self.ticks(self.start)), self._last()
        if last < first:
            return f"Its first window, {self.key_at(first)!r}, has not begun."
        return f"They go from {self.key_at(first)!r} to {self.key_at(last)!r}."


@functools.lru_cache(maxsize=8)
def _keys_upto(grid: Grid, last: datetime) -> tuple[str, ...]:
    ticks = itertools.takewhile(last.__ge__, grid.ticks(grid.start))
    first = list(itertools.islice(ticks, 1000))
    if len(first) == 1000:
        # The pace of the first windows tells at once if there are far too many to list.
        refuse_too_many(int((last - first[0]) / (first[-1] - first[0]) * 500))
    keys = tuple(map(grid.key_at, itertools.chain(first, itertools.islice(ticks, MOST_KEYS))))
    refuse_too_many(len(keys))
    return keys
