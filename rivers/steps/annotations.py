"""Holds a value to its annotation, at the outer type."""

import typing
from collections.abc import AsyncIterable, Iterable
from types import UnionType
from typing import Any

from rivers.exceptions import AssetOutputValidationError
from rivers.metadata import python_scalar
from rivers.results import Result

_WIDER = {float: (int, float), complex: (int, float, complex)}


def value_hint(returns: Any) -> Any:
    """The annotation, unless it describes wrappers or a stream of them and not the value."""
    origin = typing.get_origin(returns) or returns
    if origin in (typing.Union, UnionType):
        return None if None in map(value_hint, typing.get_args(returns)) else returns
    if isinstance(origin, type) and (
        issubclass(origin, Result)
        or (origin.__module__ == "collections.abc" and _is_stream(origin))
    ):
        return None
    return returns


def _is_stream(origin: type) -> bool:
    return issubclass(origin, Iterable | AsyncIterable) and not hasattr(origin, "__len__")


def check_type(name: str, value: object, hint: Any) -> None:
    if hint is not None and not _conforms(value, hint):
        declared = hint.__name__ if isinstance(hint, type) else hint
        raise AssetOutputValidationError(
            f"{name}: it is declared as {declared}, and gave a {type(value).__name__}. "
            "Change the annotation or the value."
        )


def _conforms(value: object, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is typing.Annotated:
        return _conforms(value, arguments[0])
    kind = origin or hint
    try:
        accepted = _WIDER.get(kind, kind)
        if isinstance(value, accepted) or isinstance(python_scalar(value), accepted):
            return True
    except TypeError:
        return True
    # The annotation keeps the class that stood when it was written, and cells are run again.
    lineage = ((base.__module__, base.__qualname__) for base in type(value).__mro__)
    return not isinstance(kind, type) or (kind.__module__, kind.__qualname__) in lineage
