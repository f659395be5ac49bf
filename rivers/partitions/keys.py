"""Keys as users give them. Inside rivers a key is its text, as in `2024-01-01` or `a=x|b=1`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any, ClassVar

from rivers.exceptions import PartitionDefinitionError

WHOLE = ""
"""The one key of an asset that has no partitions."""
MOST_KEYS = 1_000_000
_KEY = re.compile(r"[^|,\x00-\x1f\ud800-\udfff]+")


def name_at(name: str, key: str) -> str:
    """What one partition of an output or of a step is called, in a run and in history."""
    return f"{name}@{key}" if key else name


def checked_keys(given: object) -> list[str]:
    """Each once. A date stands for its ISO text."""
    items = [given] if isinstance(given, str | date) else given
    if not isinstance(items, Sequence | range) and not hasattr(items, "tolist"):
        raise PartitionDefinitionError(f"{given!r} is no key. Give a str, or a list of str.")
    keys = [item.isoformat() if isinstance(item, date) else item for item in items]  # type: ignore[attr-defined]
    for key in keys:
        if not isinstance(key, str) or not _KEY.fullmatch(key):
            raise PartitionDefinitionError(
                f"{key!r} cannot be a partition key. Give a non-empty str on one line, "
                "with no `|` and no `,`."
            )
    return list(dict.fromkeys(map(str, keys)))


def checked_dimensions(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not given:
        raise PartitionDefinitionError(f"{given!r} has no dimensions. Give a dict by dimension.")
    for name in given:
        if not isinstance(name, str) or not _KEY.fullmatch(name) or "=" in name:
            raise PartitionDefinitionError(
                f"{name!r} cannot name a dimension. Give a non-empty str with no `=`, `|` or `,`."
            )
    return dict(sorted(given.items()))


def joined(parts: Mapping[str, Sequence[str]]) -> list[str]:
    """The key for each combination of these, by dimension."""
    count = 1
    for keys in parts.values():
        count *= len(keys)
    refuse_too_many(count)
    labelled = ([f"{name}={key}" for key in keys] for name, keys in sorted(parts.items()))
    return list(map("|".join, itertools.product(*labelled)))


def parts_of(key: str) -> dict[str, str]:
    return {name: part for name, _, part in (piece.partition("=") for piece in key.split("|"))}


def refuse_too_many(count: int) -> None:
    if count > MOST_KEYS:
        raise PartitionDefinitionError(
            f"That makes over {MOST_KEYS:,} partitions. Use longer windows, a later start, or "
            "fewer keys in a dimension."
        )


class PartitionKey:
    """One partition or, given lists, several that a step handles at once."""

    Single: ClassVar[type[SingleKey]]
    Multi: ClassVar[type[MultiKey]]

    @staticmethod
    def single(key: str | Sequence[str]) -> SingleKey:
        return SingleKey(key)

    @staticmethod
    def multi(keys: Mapping[str, str | Sequence[str]]) -> MultiKey:
        return MultiKey(keys)

    def texts(self) -> list[str]:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"PartitionKey({str(self)!r})"


def _some_keys(given: object) -> list[str]:
    if keys := checked_keys(given):
        return keys
    raise PartitionDefinitionError("An empty list names no partition. Give one key or more.")


class SingleKey(PartitionKey):
    def __init__(self, key: str | Sequence[str]) -> None:
        self.key = _some_keys(key)

    def texts(self) -> list[str]:
        return self.key

    def __str__(self) -> str:
        return ",".join(self.key)


class MultiKey(PartitionKey):
    def __init__(self, keys: Mapping[str, str | Sequence[str]]) -> None:
        self.keys = {name: _some_keys(part) for name, part in checked_dimensions(keys).items()}

    def texts(self) -> list[str]:
        return joined(self.keys)

    def __str__(self) -> str:
        return "|".join(f"{name}={','.join(keys)}" for name, keys in self.keys.items())


PartitionKey.Single = SingleKey
PartitionKey.Multi = MultiKey
KeyLike = PartitionKey | str | date | Mapping[str, Any]


def texts_of(key: KeyLike | Sequence[KeyLike]) -> list[str]:
    """The partitions that a key stands for. Text is taken as it is, for a definition to judge."""
    if isinstance(key, str) and "," in key and "|" in key:
        return joined({name: part.split(",") for name, part in parts_of(key).items()})
    if isinstance(key, str):
        return str(key).split(",")
    if isinstance(key, Mapping):
        return MultiKey(key).texts()
    if isinstance(key, Collection):
        return list(dict.fromkeys(text for item in key for text in texts_of(item)))
    return key.texts() if isinstance(key, PartitionKey) else checked_keys(key)


def key_from(texts: Sequence[str], *, is_multi: bool) -> PartitionKey:
    if not is_multi:
        return SingleKey(texts)
    parts = [parts_of(text) for text in texts]
    return MultiKey({name: [part[name] for part in parts] for name in parts[0]})


class PartitionKeyRange:
    """Keys from one to another, both included, in the order of their definition."""

    def __init__(self, bounds: tuple[Any, Any] | dict[str, Any]) -> None:
        self.bounds = bounds

    @staticmethod
    def single(from_key: str | date | None, to_key: str | date | None) -> PartitionKeyRange:
        """An end that is None is open: from the first key, or to the last complete one."""
        return PartitionKeyRange((from_key, to_key))

    @staticmethod
    def multi(dimensions: Mapping[str, tuple[str, str] | list[str]]) -> PartitionKeyRange:
        """A tuple is a range and a list is those keys. A dimension that is left out is whole."""
        return PartitionKeyRange(checked_dimensions(dimensions))

    def __repr__(self) -> str:
        return f"PartitionKeyRange({self.bounds!r})"
