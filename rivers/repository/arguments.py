"""Checks the plain arguments of a repository and of a run."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

from rivers.exceptions import ConfigurationError

T = TypeVar("T")


def as_list(items: object) -> list[object]:
    """Each item once. A lone item stands for a list of it."""
    if isinstance(items, str | type) or not isinstance(items, Iterable):
        return [items]
    return list({id(item): item for item in items}.values())


def list_of(kind: type[T], keyword: str, given: object) -> list[T]:
    items = as_list(given or ())
    for item in (item for item in items if not isinstance(item, kind)):
        raise ConfigurationError(
            f"{keyword} holds {item!r}. List only rs.{kind.__name__} objects there."
        )
    return cast(list[T], items)


def as_mapping(keyword: str, given: object, kind: type = object) -> dict[str, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise ConfigurationError(f"{keyword} is a {type(given).__name__}. Give a dict by name.")
    for name, item in given.items():
        if isinstance(item, type) or not isinstance(item, kind):
            wanted = f"an instance: {item.__name__}()" if isinstance(item, type) else kind.__name__
            raise ConfigurationError(f"{keyword}[{name!r}] cannot be used. Give {wanted}.")
    return dict(given)


def checked_pool_limits(given: object) -> dict[str, int]:
    limits = as_mapping("pool_limits", given, int)
    for pool, limit in limits.items():
        if limit < 1:
            raise ConfigurationError(f"The pool {pool!r} has a limit of {limit}. Give 1 or more.")
    return limits


def checked_tags(given: Any) -> list[tuple[str, str]]:
    pairs = as_list(given.items() if isinstance(given, Mapping) else given or ())
    tags = []
    for pair in pairs:
        match pair:
            case (str(key), str(value)):
                tags.append((key, value))
            case _:
                raise ConfigurationError(
                    f"The run tag {pair!r} is not a pair of str. Give tags as [('key', 'value')]."
                )
    return tags


def priority_of(tags: Iterable[tuple[str, str]], *, is_backfill: bool = False) -> int:
    text = dict(tags).get("rivers/priority", "-10" if is_backfill else "0")
    if not re.fullmatch(r"\s*[-+]?\d{1,15}\s*", text):
        raise ConfigurationError(f"The tag rivers/priority is {text!r}. Give a whole number.")
    return int(text)
