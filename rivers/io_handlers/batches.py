"""How the built-in stores keep what a step gives for several partitions at once.

A dict by key is taken apart. Any other value is stored under the batch's first key, with a marker
under each of the others. These class names are part of the stored format.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rivers.exceptions import StorageError
from rivers.partitions.context import PartitionContext
from rivers.partitions.keys import PartitionKey


class PartOfBatch(NamedTuple):
    token: str
    size: int
    value: Any = None
    holds_value: bool = False


def by_key(partition: PartitionContext, value: object) -> dict[str, Any] | None:
    """The value of each key, unless the value belongs to the whole batch."""
    if not partition.is_batch:
        return {partition.texts[0]: value}
    if not isinstance(value, Mapping) or not all(isinstance(k, str | PartitionKey) for k in value):
        return None
    parts = {str(key): part for key, part in value.items()}
    return None if parts.keys().isdisjoint(partition.texts) else parts


def scatter(partition: PartitionContext, value: object) -> dict[str, Any]:
    if (parts := by_key(partition, value)) is not None:
        return parts
    marker = PartOfBatch(os.urandom(8).hex(), len(partition.texts))
    first = marker._replace(value=value, holds_value=True)
    return dict.fromkeys(partition.texts, marker) | {partition.texts[0]: first}


def gather(name: str, partition: PartitionContext, read: Callable[[str], Any]) -> Any:
    values = {key: read(key) for key in partition.texts}
    parts = {key: part for key, part in values.items() if isinstance(part, PartOfBatch)}
    if len({part.token for part in parts.values()}) == 1 and len(parts) == len(values):
        for part in parts.values():
            if part.holds_value and part.size == len(values):
                return part.value
    for key, part in parts.items():
        if part.size > 1:
            raise StorageError(
                f"{name}: {key!r} was made in a batch of {part.size:,} partitions, as one value. "
                "Ask for just that batch, or return a dict by key and run it again."
            )
        values[key] = part.value
    return values if partition.is_batch else values[partition.texts[0]]
