"""Which partitions of an input a step reads for each key of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rivers.exceptions import PartitionDefinitionError, PartitionValidationError
from rivers.partitions.definitions import Dynamic, Multi, PartitionsDefinition, Static, TimeWindow
from rivers.partitions.fit import can_have, lack
from rivers.partitions.keys import (
    WHOLE,
    KeyLike,
    PartitionKeyRange,
    checked_dimensions,
    checked_keys,
    joined,
    parts_of,
    texts_of,
)

Keys = PartitionsDefinition | None


class PartitionMapping:
    @staticmethod
    def identity() -> PartitionMapping:
        return Identity()

    @staticmethod
    def all_partitions() -> PartitionMapping:
        return Listed(None)

    @staticmethod
    def specific_partitions(keys: Sequence[KeyLike]) -> PartitionMapping:
        if not len(keys):
            raise PartitionDefinitionError("specific_partitions takes one key or more.")
        return Listed(tuple(texts_of(keys)))

    @staticmethod
    def static_(mapping: Mapping[str, str]) -> PartitionMapping:
        if not isinstance(mapping, Mapping) or not all(
            isinstance(k, str) for k in mapping.values()
        ):
            raise PartitionDefinitionError("static_ takes {its own key: the upstream key}.")
        checked_keys([*mapping, *mapping.values()])
        return Renamed(dict(mapping))

    @staticmethod
    def time_window(offset: int) -> PartitionMapping:
        if not isinstance(offset, int):
            raise PartitionDefinitionError(f"offset is {offset!r}. Give a whole number of windows.")
        return Shifted(offset)

    @staticmethod
    def for_keys(selectors: Sequence[KeyLike | PartitionKeyRange]) -> PartitionMapping:
        if not isinstance(selectors, list | tuple) or not selectors:
            raise PartitionDefinitionError("for_keys takes a list of keys and ranges.")
        return ForKeys(tuple(selectors))

    @staticmethod
    def subset() -> PartitionMapping:
        return Subset()

    @staticmethod
    def multi(
        dimensions: Mapping[str, PartitionMapping | tuple[str, PartitionMapping]],
    ) -> PartitionMapping:
        links = []
        for name, given in checked_dimensions(dimensions).items():
            match (name, given) if isinstance(given, PartitionMapping) else given:
                case (str(other), PartitionMapping() as mapping):
                    links.append((name, other, mapping))
                case _:
                    raise PartitionDefinitionError(
                        f"Give the dimension {name!r} a mapping, or (other_dimension, mapping)."
                    )
        return ByDimension(tuple(links))

    @staticmethod
    def multi_to_single(
        dimension_name: str, partition_mapping: PartitionMapping | None = None
    ) -> PartitionMapping:
        if not isinstance(partition_mapping, PartitionMapping | None):
            raise PartitionDefinitionError("Give partition_mapping as an rs.PartitionMapping.")
        return OneDimension(dimension_name, partition_mapping or Identity())

    def check(self, own: Keys, upstream: Keys) -> None:
        """Raises if the mapping cannot hold between the two."""
        raise NotImplementedError

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        """With no key, an input that is not `many` is None."""
        raise NotImplementedError

    def gives_many(self, own: Keys, upstream: Keys) -> bool:
        return False

    def looks_back(self) -> bool:
        """Whether an asset can read its own partitions through it."""
        return False


def _need(condition: object, problem: str) -> None:
    if not condition:
        raise PartitionValidationError(problem)


def _both(own: Keys, upstream: Keys) -> tuple[PartitionsDefinition, PartitionsDefinition]:
    _need(upstream, "the input has no partitions. Remove the mapping, or use for_keys")
    _need(own, "only the input has partitions. Use all_partitions() or specific_partitions()")
    assert own and upstream
    return own, upstream


@dataclass(frozen=True)
class Identity(PartitionMapping):
    def check(self, own: Keys, upstream: Keys) -> None:
        if upstream:
            missing = lack(*reversed(_both(own, upstream)))
            _need(not missing, f"the input lacks {missing}. Give both the same keys, or a mapping")

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        return (key if upstream else WHOLE,)


@dataclass(frozen=True)
class Listed(PartitionMapping):
    keys: tuple[str, ...] | None
    """None for all that are complete."""

    def check(self, own: Keys, upstream: Keys) -> None:
        upstream, _ = _both(upstream, upstream)
        _need(not (own and self.keys), "specific_partitions is for an asset with no partitions")
        for key in self.keys or ():
            _need(can_have(upstream, key), f"the input has no key {key!r}. Correct the list")

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        assert upstream is not None
        return self.keys or upstream.listed(complete=True)

    def gives_many(self, own: Keys, upstream: Keys) -> bool:
        return True


@dataclass(frozen=True)
class Renamed(PartitionMapping):
    pairs: Mapping[str, str]

    def check(self, own: Keys, upstream: Keys) -> None:
        own, upstream = _both(own, upstream)
        for ours, theirs in self.pairs.items():
            _need(can_have(own, ours), f"it has no key {ours!r}. Write {{own key: upstream key}}")
            _need(can_have(upstream, theirs), f"the input has no key {theirs!r}. Correct that")
        # A key that is not listed reads the same key.
        if isinstance(own, Static):
            own = Static(tuple(key for key in own.keys if key not in self.pairs))
        missing = not isinstance(own, Dynamic) and lack(upstream, own)
        _need(not missing, f"the input lacks {missing}, and it is not mapped. Add it")

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        return (self.pairs.get(key, key),)


@dataclass(frozen=True)
class Shifted(PartitionMapping):
    offset: int

    def check(self, own: Keys, upstream: Keys) -> None:
        own, upstream = _both(own, upstream)
        problem = "time_window needs time windows on both sides. For one dimension, put it in multi"
        _need(isinstance(own, TimeWindow) and isinstance(upstream, TimeWindow), problem)
        assert isinstance(own, TimeWindow) and isinstance(upstream, TimeWindow)
        for start in own.grid.sample():
            problem = f"no window of the input starts at {start}. Give both the same schedule"
            _need(upstream.grid.is_tick(start), problem)

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        assert own is not None and isinstance(upstream, TimeWindow)
        window, grid = own.window(key), upstream.grid
        assert window is not None
        start = grid.shifted(window[0], self.offset)
        return (grid.key_at(start),) if grid.exists(start) else ()

    def looks_back(self) -> bool:
        return self.offset < 0


@dataclass(frozen=True)
class Subset(PartitionMapping):
    def check(self, own: Keys, upstream: Keys) -> None:
        ours, theirs = (getattr(each, "dimensions", {}).keys() for each in _both(own, upstream))
        _need(ours == theirs, "subset needs the same dimensions on both sides")

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        return (key,) if upstream and upstream.has(key) else ()


@dataclass(frozen=True, eq=False)
class ForKeys(PartitionMapping):
    selectors: tuple[KeyLike | PartitionKeyRange, ...]
    _chosen: list[Any] = field(default_factory=list, repr=False)
    """The definition that was last asked about, and its keys that are selected."""

    def __reduce__(self) -> tuple[Any, ...]:
        return ForKeys, (self.selectors,)

    def check(self, own: Keys, upstream: Keys) -> None:
        _need(own and not upstream, "for_keys is for a partitioned asset whose input has none")
        assert own is not None
        for selector in self.selectors:
            if isinstance(selector, PartitionKeyRange):
                own.bound(_no_order).within(selector)
            else:
                for key in texts_of(selector):
                    _need(can_have(own, key), f"it has no key {key!r}. Correct the list")

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        assert own is not None
        if not self._chosen or self._chosen[0] is not own:
            chosen = (
                own.within(each) if isinstance(each, PartitionKeyRange) else texts_of(each)
                for each in self.selectors
            )
            self._chosen[:] = own, {key for keys in chosen for key in keys}
        return (WHOLE,) if key in self._chosen[1] else ()


def _no_order(name: str) -> Sequence[str]:
    raise PartitionValidationError(f"the keys of {name!r} are dynamic. List keys, not a range")


@dataclass(frozen=True)
class ByDimension(PartitionMapping):
    links: tuple[tuple[str, str, PartitionMapping], ...]

    def _pairs(self, own: Keys, upstream: Keys) -> list[tuple[str, str, PartitionMapping]]:
        """As (own, upstream, mapping). The dict is by upstream's names, unless only ours fit."""
        if isinstance(own, Multi) and isinstance(upstream, Multi):
            for links in ([(b, a, mapping) for a, b, mapping in self.links], list(self.links)):
                ours, theirs, _ = zip(*links, strict=True)
                if (sorted(ours), sorted(theirs)) == ([*own.dimensions], [*upstream.dimensions]):
                    return links
        raise PartitionValidationError("multi has to pair up all the dimensions of both sides")

    def _sides(
        self, own: Keys, upstream: Keys
    ) -> list[tuple[str, str, PartitionMapping, tuple[Keys, Keys]]]:
        pairs = self._pairs(own, upstream)
        assert isinstance(own, Multi) and isinstance(upstream, Multi)
        return [(a, b, m, (own.dimensions[a], upstream.dimensions[b])) for a, b, m in pairs]

    def check(self, own: Keys, upstream: Keys) -> None:
        for _, _, mapping, sides in self._sides(own, upstream):
            mapping.check(*sides)

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        parts = parts_of(key)
        return joined(
            {b: m.read(parts[a], *sides) for a, b, m, sides in self._sides(own, upstream)}
        )

    def gives_many(self, own: Keys, upstream: Keys) -> bool:
        return any(m.gives_many(*sides) for _, _, m, sides in self._sides(own, upstream))

    def looks_back(self) -> bool:
        moving = [mapping for a, b, mapping in self.links if (a, mapping) != (b, Identity())]
        return len(moving) == 1 and moving[0].looks_back()


@dataclass(frozen=True)
class OneDimension(PartitionMapping):
    name: str
    inner: PartitionMapping

    def _sides(self, own: Keys, upstream: Keys) -> list[Keys]:
        return [s.dimensions[self.name] if isinstance(s, Multi) else s for s in (own, upstream)]

    def check(self, own: Keys, upstream: Keys) -> None:
        multis = [side for side in _both(own, upstream) if isinstance(side, Multi)]
        _need(len(multis) == 1, "multi_to_single needs several dimensions on just one side")
        known = multis[0].dimensions
        _need(self.name in known, f"there is no dimension {self.name!r}, only {', '.join(known)}")
        self.inner.check(*self._sides(own, upstream))

    def read(self, key: str, own: Keys, upstream: Keys) -> Sequence[str]:
        if not isinstance(upstream, Multi):
            return self.inner.read(parts_of(key)[self.name], *self._sides(own, upstream))
        others = {n: each.listed(complete=True) for n, each in upstream.by_name if n != self.name}
        return joined({**others, self.name: self.inner.read(key, *self._sides(own, upstream))})

    def gives_many(self, own: Keys, upstream: Keys) -> bool:
        return isinstance(upstream, Multi) or self.inner.gives_many(*self._sides(own, upstream))
