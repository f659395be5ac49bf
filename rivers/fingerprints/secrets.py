"""What may be written down about a value or a piece of code. Of a secret, only its hash is."""

import datetime
import decimal
import enum
import linecache
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from types import CodeType
from typing import Any

from rivers.metadata import python_scalar

_SECRET_WORDS = ("key", "token", "secret", "password", "credential")
_TELLTALES = (*_SECRET_WORDS, "://", "bearer ", "basic ")
_SECRET_NAME = re.compile("|".join(_SECRET_WORDS), re.I)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)([^/\s]+)(?=@)")
_SECRET_LITERAL = re.compile(
    rf"""((?:{_SECRET_NAME.pattern})\w*["'\]]*\s*(?::\s*\w+\s*)?[=:]\s*\w*\(?)(["']).*?\2""",
    re.I,
)
_BEARER = re.compile(r"(?i)\b(bearer|basic) [\w.~+/=-]{6,}")
_PLAIN = (
    int,
    float,
    complex,
    type(None),
    datetime.date,
    datetime.timedelta,
    decimal.Decimal,
    range,
)
_LONGEST_SHOWN, _MOST_ITEMS = 120, 20
# Blanking every "a" or "1" would ruin the logs, and hide nothing.
_SHORTEST_SECRET = 6


def shown_value(label: str, value: object) -> str | None:
    """The `repr` of a small, plain value that is no secret."""
    value = python_scalar(value)
    if _SECRET_NAME.search(label) or not _is_showable(value, 3):
        return None
    text = repr(value)
    return text if len(text) <= _LONGEST_SHOWN else None


def _is_showable(value: object, depth: int) -> bool:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, str | PurePath):
        text = str(value)
        return (
            len(text) <= _LONGEST_SHOWN
            and not (_URL_PASSWORD.search(text) or _BEARER.search(text))
            and not any(
                text == held or (_is_telling(held) and held in text) for held in os.environ.values()
            )
        )
    if isinstance(value, int):
        return value.bit_length() < 256
    if type(value) not in (list, tuple, set, frozenset, dict):
        return isinstance(value, _PLAIN)
    items: Any = value
    if not depth or len(items) > _MOST_ITEMS:
        return False
    if any(isinstance(item, str) and _SECRET_NAME.search(item) for item in items):
        return False
    return all(
        _is_showable(item, depth - 1) for item in (items.items() if type(items) is dict else items)
    )


def _is_telling(environment_value: str) -> bool:
    return len(environment_value) >= _SHORTEST_SECRET and not environment_value.startswith(os.sep)


def shown_source(bodies: Iterable[CodeType]) -> str | None:
    sources = []
    for code in dict.fromkeys(bodies):
        lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : _last_line(code)]
        sources.append("".join(lines))
    return without_secret_literals("".join(sources)) or None


def without_secret_literals(source: str) -> str:
    if not any(map(source.lower().__contains__, _TELLTALES)):
        return source
    source = _URL_PASSWORD.sub(r"\1***", _BEARER.sub(r"\1 ***", source))
    return _SECRET_LITERAL.sub(r"\1\2***\2", source)


def _last_line(code: CodeType) -> int:
    return max([position[1] or 0 for position in code.co_positions()])


def secrets_in(holders: Iterable[object]) -> frozenset[str]:
    """The secret texts in resources, handlers and configs, to blank out of what steps say."""
    found = (text for holder in holders for text in _secrets("", holder))
    return frozenset(text for text in found if len(text) >= _SHORTEST_SECRET)


def _secrets(name: str, value: Any, depth: int = 4) -> Iterator[str]:
    if hasattr(value, "get_secret_value"):
        yield from _secrets("secret", value.get_secret_value(), depth)
    elif isinstance(value, str):
        yield from (
            [value] if _SECRET_NAME.search(name) else (m[2] for m in _URL_PASSWORD.finditer(value))
        )
    elif depth and (isinstance(value, Mapping) or hasattr(type(value), "model_fields")):
        for field, item in dict(value).items():
            yield from _secrets(str(field), item, depth - 1)
