"""Whether the keys of two definitions go together. Nothing here lists a grid or reads a storage."""

from collections.abc import Sequence

from rivers.partitions.definitions import Dynamic, Multi, PartitionsDefinition, Static, TimeWindow
from rivers.partitions.keys import parts_of


def can_have(definition: PartitionsDefinition, key: str) -> bool:
    """Now or later."""
    if isinstance(definition, TimeWindow):
        grid, start = definition.grid, definition.grid.start_of(key)
        return start is not None and grid.key_at(start) == key and grid.can_exist(start)
    if isinstance(definition, Multi):
        parts, dimensions = parts_of(key), definition.dimensions
        return list(parts) == list(dimensions) and all(
            can_have(dimensions[name], part) for name, part in parts.items()
        )
    return "|" not in key if isinstance(definition, Dynamic) else definition.has(key)


def _telling_keys(definition: PartitionsDefinition) -> Sequence[str]:
    if isinstance(definition, TimeWindow):
        return [*map(definition.grid.key_at, definition.grid.sample())]
    return definition.keys if isinstance(definition, Static) else ()


def lack(upstream: PartitionsDefinition, downstream: PartitionsDefinition) -> str | None:
    """Which of downstream's keys can never exist upstream, in words."""
    if upstream == downstream:
        return None
    if isinstance(upstream, Multi) and isinstance(downstream, Multi):
        ours, theirs = downstream.dimensions, upstream.dimensions
        if ours.keys() == theirs.keys():
            return next(filter(None, (lack(theirs[name], ours[name]) for name in ours)), None)
    if isinstance(upstream, Multi) or isinstance(downstream, Multi):
        return "keys of the same dimensions"
    if isinstance(downstream, Dynamic):
        return f"the dynamic keys of {downstream.name!r}"
    for key in _telling_keys(downstream):
        if not can_have(upstream, key):
            return f"the key {key!r}"
    if isinstance(downstream, TimeWindow) and not isinstance(upstream, Dynamic):
        grid = downstream.grid
        last = grid.end and grid.key_at(grid.shifted(next(grid.ticks(grid.end)), -1))
        is_endless = isinstance(upstream, TimeWindow) and upstream.grid.end is None
        if not (can_have(upstream, last) if last else is_endless):
            return f"the key {last!r}" if last else "windows with no end"
    return None


def share_a_key(definitions: Sequence[PartitionsDefinition]) -> bool:
    multis = [each.dimensions for each in definitions if isinstance(each, Multi)]
    if multis:
        return (
            len(multis) == len(definitions)
            and all(each.keys() == multis[0].keys() for each in multis)
            and all(share_a_key([each[name] for each in multis]) for name in multis[0])
        )
    keys = [key for each in definitions for key in _telling_keys(each)]
    return not keys or any(all(can_have(each, key) for each in definitions) for key in keys)
