"""The set of keys that an asset has."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, ClassVar

from rivers.exceptions import PartitionDefinitionError, PartitionValidationError
from rivers.partitions import keys as key_texts
from rivers.partitions.grids import Grid, Moment, as_moment
from rivers.partitions.keys import KeyLike, PartitionKey, PartitionKeyRange, parts_of, texts_of
from rivers.spelling import suggest

Window = tuple[datetime, datetime]
Lookup = Callable[[str], Sequence[str]]
_DAY, _HOUR = 86400, 3600


class PartitionsDefinition:
    Static: ClassVar[type[Static]]
    TimeWindow: ClassVar[type[TimeWindow]]
    Multi: ClassVar[type[Multi]]
    Dynamic: ClassVar[type[Dynamic]]

    @staticmethod
    def static_(keys: Sequence[str]) -> PartitionsDefinition:
        checked = key_texts.checked_keys(keys)
        if isinstance(keys, str) or not checked:
            raise PartitionDefinitionError("static_ takes a list of one key or more.")
        key_texts.refuse_too_many(len(checked))
        return Static(tuple(checked))

    @staticmethod
    def daily(
        start: Moment, end: Moment | None = None, fmt: str = "%Y-%m-%d"
    ) -> PartitionsDefinition:
        return TimeWindow(Grid.aligned(as_moment(start), _DAY, end, fmt))

    @staticmethod
    def hourly(
        start: Moment, end: Moment | None = None, fmt: str = "%Y-%m-%dT%H:00"
    ) -> PartitionsDefinition:
        return TimeWindow(Grid.aligned(as_moment(start), _HOUR, end, fmt))

    @staticmethod
    def time_window(
        start: Moment,
        cron_schedule: str | None = None,
        interval_seconds: float | None = None,
        end: Moment | None = None,
        fmt: str | None = None,
    ) -> PartitionsDefinition:
        last, fmt = None if end is None else as_moment(end), fmt or "%Y-%m-%dT%H:%M:%S"
        return TimeWindow(Grid(as_moment(start), cron_schedule, interval_seconds, last, fmt))

    @staticmethod
    def multi(dimensions: Mapping[str, PartitionsDefinition]) -> PartitionsDefinition:
        checked = key_texts.checked_dimensions(dimensions)
        for name, inner in checked.items():
            if not isinstance(inner, Static | TimeWindow | Dynamic):
                raise PartitionDefinitionError(
                    f"The dimension {name!r} is a {type(inner).__name__}. Give each a static, "
                    "time window or dynamic definition."
                )
        return Multi(tuple(checked.items()))

    @staticmethod
    def dynamic(name: str) -> PartitionsDefinition:
        if not isinstance(name, str) or not name:
            raise PartitionDefinitionError(f"{name!r} cannot name dynamic partitions. Give a str.")
        return Dynamic(name)

    def get_partition_keys(self, storage: Any = None) -> list[PartitionKey]:
        """Dynamic keys are kept in a storage, so give that for them."""
        known = self.bound(storage.get_dynamic_partitions) if storage else self
        return [self.key_of([text]) for text in known.listed()]

    def validate_partition_key(self, key: KeyLike, storage: Any = None) -> bool:
        known = self.bound(storage.get_dynamic_partitions) if storage else self
        return all(known.has(text) for text in texts_of(key))

    @property
    def grain(self) -> tuple[object, ...]:
        """What makes a key mean one stretch of time. Adding keys leaves it as it is."""
        parts = self.dimensions.values() if isinstance(self, Multi) else [self]
        grids = (part.grid for part in parts if isinstance(part, TimeWindow))
        return tuple((grid.cron, grid.seconds, grid.fmt) for grid in grids)

    def key_of(self, texts: Sequence[str]) -> PartitionKey:
        return key_texts.key_from(texts, is_multi=isinstance(self, Multi))

    def bound(self, lookup: Lookup) -> PartitionsDefinition:
        """With the dynamic keys of the moment filled in."""
        return self

    def listed(self, *, complete: bool = False) -> Sequence[str]:
        """`complete` leaves out the windows that have not closed."""
        raise NotImplementedError

    def has(self, key: str) -> bool:
        return self.spelt(key) == key

    def spelt(self, typed: str) -> str | None:
        """The key that some text can only mean, if there is one."""
        raise NotImplementedError

    def advice(self, typed: str) -> str:
        return suggest(typed, self.listed()[:10_000])

    def window(self, key: str) -> Window | None:
        return None

    def checked(self, typed: str | date) -> str:
        text = ",".join(texts_of(typed))
        if key := self.spelt(text):
            return key
        raise PartitionValidationError(f"{text!r} is not one of its keys. {self.advice(text)}")

    def within(self, wanted: PartitionKeyRange) -> Sequence[str]:
        if not isinstance(wanted.bounds, tuple):
            raise PartitionValidationError("It has one dimension. Use PartitionKeyRange.single.")
        low, high = (None if end is None else self.checked(end) for end in wanted.bounds)
        keys = self.listed(complete=high is None)
        first = self.listed().index(low) if low else 0
        if high and keys.index(high) < first:
            raise PartitionValidationError(f"{low!r} comes after {high!r}. Swap the two.")
        return keys[first : keys.index(high) + 1 if high else None]


@dataclass(frozen=True)
class Static(PartitionsDefinition):
    keys: tuple[str, ...]

    @cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self.keys)

    def listed(self, *, complete: bool = False) -> Sequence[str]:
        return self.keys

    def spelt(self, typed: str) -> str | None:
        return typed if typed in self._members else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Static, (self.keys,)


@dataclass(frozen=True)
class Dynamic(PartitionsDefinition):
    name: str

    def bound(self, lookup: Lookup) -> PartitionsDefinition:
        return Static(tuple(lookup(self.name)))

    def listed(self, *, complete: bool = False) -> Sequence[str]:
        raise PartitionDefinitionError(
            f"The keys of {self.name!r} are kept in a storage. Pass storage=repo.storage."
        )

    def spelt(self, typed: str) -> str | None:
        return typed if typed in self.listed() else None


@dataclass(frozen=True)
class TimeWindow(PartitionsDefinition):
    grid: Grid

    def listed(self, *, complete: bool = False) -> Sequence[str]:
        return self.grid.keys(complete=complete)

    def spelt(self, typed: str) -> str | None:
        start = self.grid.start_of(typed)
        return self.grid.key_at(start) if start and self.grid.exists(start) else None

    def advice(self, typed: str) -> str:
        return self.grid.extent()

    def window(self, key: str) -> Window | None:
        start = self.grid.start_of(key)
        return (start, self.grid.shifted(start, 1)) if start else None


@dataclass(frozen=True)
class Multi(PartitionsDefinition):
    by_name: tuple[tuple[str, PartitionsDefinition], ...]

    @property
    def dimensions(self) -> dict[str, PartitionsDefinition]:
        return dict(self.by_name)

    def bound(self, lookup: Lookup) -> PartitionsDefinition:
        return Multi(tuple((name, inner.bound(lookup)) for name, inner in self.by_name))

    def listed(self, *, complete: bool = False) -> Sequence[str]:
        return key_texts.joined({n: inner.listed(complete=complete) for n, inner in self.by_name})

    def spelt(self, typed: str) -> str | None:
        parts = parts_of(typed)
        keys = [inner.spelt(parts.get(name, "")) for name, inner in self.by_name]
        if not all(keys) or typed.count("|") != len(keys) - 1:
            return None
        return "|".join(f"{name}={key}" for name, key in zip(self.dimensions, keys, strict=True))

    def advice(self, typed: str) -> str:
        parts = parts_of(typed)
        for name, inner in self.by_name if parts.keys() == self.dimensions.keys() else ():
            if not inner.spelt(parts[name]):
                return f"{name} has no {parts[name]!r}. {inner.advice(parts[name])}"
        return f"Give each dimension, as in {'|'.join(f'{name}=…' for name in self.dimensions)}."

    def window(self, key: str) -> Window | None:
        parts = parts_of(key)
        windows = [*filter(None, (inner.window(parts[name]) for name, inner in self.by_name))]
        return max(windows, key=lambda window: window[1], default=None)

    def within(self, wanted: PartitionKeyRange) -> Sequence[str]:
        bounds = wanted.bounds
        if isinstance(bounds, tuple):
            timed = [name for name, inner in self.by_name if isinstance(inner, TimeWindow)]
            ends = [parts_of(end) if "=" in str(end) else {} for end in bounds]
            if any(ends):
                bounds = {name: tuple(end.get(name) for end in ends) for name in ends[0] | ends[1]}
            elif len(timed) == 1:
                bounds = {timed[0]: bounds}
            else:
                raise PartitionValidationError(f"It has several dimensions. {self.advice('')}")
        for name in bounds.keys() - self.dimensions.keys():
            advice = suggest(name, self.dimensions)
            raise PartitionValidationError(f"It has no dimension {name!r}. {advice}")
        chosen = {}
        for name, inner in self.by_name:
            part = bounds.get(name, (None, None))
            if isinstance(part, tuple) and len(part) == 2:
                chosen[name] = inner.within(PartitionKeyRange(part))
            else:
                chosen[name] = [*map(inner.checked, key_texts.checked_keys(part))]
        return key_texts.joined(chosen)


PartitionsDefinition.Static = Static
PartitionsDefinition.TimeWindow = TimeWindow
PartitionsDefinition.Multi = Multi
PartitionsDefinition.Dynamic = Dynamic
