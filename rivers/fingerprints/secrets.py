"""What may be written down about a value or a piece of code. Of a secret, only its hash is."""

import datetime
import decimal
import enum
import functools
import itertools
import linecache
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from types import CodeType
from typing import Any

from rivers.metadata import python_scalar

_WORDS = ("key", "token", "secret", "password", "credential")
_TELLTALES = (*_WORDS, "pwd", "://", "bearer ", "basic ")
_MAY_BE_SECRET = re.compile("|".join(_WORDS), re.I)
# Text is blanked wherever it turns up only on a surer sign: `sort_key` names a column.
_IS_SECRET = re.compile(
    r"(?i)((^|_)(token|secret|credentials?|(api|access|private|account)_?key)|passw(or)?d"
    r"|_pwd|(db|sql|smtp|mail|ftp|user)_?pass)($|_)"
)
# Under a name that says less, it takes the look of a generated key: letters and digits, unbroken.
_MIXED_RUN = r"(?=[a-z]{,11}\d)(?=\d{,11}[a-z])[a-z\d]{12}"
_LIKE_A_KEY = re.compile(rf"(?i)(?![/.~])(?=.*{_MIXED_RUN})[\w+/=.~-]+")
_NAME = rf"(?:{_MAY_BE_SECRET.pattern}|pwd)\w*"
_IN_TEXT = (
    re.compile(r"(://[^/\s:@]*:)([^/\s]+)(?=@)"),
    re.compile(r"(?i)(\b(?:bearer|basic) )([\w.~+/=-]{6,})"),
    re.compile(r"""(Secret(?:Str|Bytes)\(\s*\w?["']+)([^"'\n]+)"""),
)
_SETTING_IN_TEXT = re.compile(rf"""(?i)([?&;"' ]\w*{_NAME}=)([^\s&;"'{{][^\s&;"']*)""")
_PASSWORD_IN_DSN = re.compile(r"(?i)\b(?:password|pwd)=([^\s&;]+)")
_STRING = re.compile(r"""(["']).*?\1""")
_ASSIGNED = re.compile(
    rf"""(?i)({_NAME}(?:["'\]]*\s*(?::\s*\w+\s*)?[=:]\s*(?:\w*\()?|["']\s*,\s*))(["']).*?\2"""
)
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
_LONGEST_SECRET, _MOST_SETTINGS = 10_000, 100


class Discretion:
    """Knows the secrets of the moment, so make one for each batch of work."""

    def __init__(self, secrets: frozenset[str]) -> None:
        self._secrets = secrets

    @functools.cached_property
    def _environment(self) -> set[str]:
        return set(os.environ.values())

    def value(self, label: str, value: object) -> str | None:
        """The `repr` of a small, plain value that is no secret."""
        value = python_scalar(value)
        if _MAY_BE_SECRET.search(label) or not self._is_showable(value, 3):
            return None
        text = repr(value)
        return text if len(text) <= _LONGEST_SHOWN and self._blanked(text) == text else None

    def _is_showable(self, value: Any, depth: int) -> bool:
        if isinstance(value, enum.Enum):
            value = value.value
        if isinstance(value, str | PurePath):
            text = str(value)
            telling = (
                v for v in self._environment if len(v) >= _SHORTEST_SECRET and v[0] != os.sep
            )
            return len(text) <= _LONGEST_SHOWN and not (
                text in self._environment or any(held in text for held in telling)
            )
        if isinstance(value, int):
            return value.bit_length() < 256
        if type(value) not in (list, tuple, set, frozenset, dict):
            return isinstance(value, _PLAIN)
        return (
            depth > 0
            and len(value) <= _MOST_ITEMS
            and not any(isinstance(item, str) and _MAY_BE_SECRET.search(item) for item in value)
            and all(
                self._is_showable(item, depth - 1)
                for item in (value.items() if type(value) is dict else value)
            )
        )

    def source(self, bodies: Iterable[CodeType]) -> str | None:
        lines = []
        for code in bodies:
            last = max([position[1] or 0 for position in code.co_positions()])
            lines += linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]
        return self._blanked("".join(lines)) if lines else None

    def _blanked(self, text: str) -> str:
        return without_secret_literals(blanked(text, self._secrets))


def blanked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def without_secret_literals(source: str) -> str:
    if not any(map(source.lower().__contains__, _TELLTALES)):
        return source
    for pattern in _IN_TEXT:
        source = pattern.sub(r"\1***", source)
    source = _STRING.sub(lambda string: _SETTING_IN_TEXT.sub(r"\1***", string[0]), source)
    return _ASSIGNED.sub(r"\1\2***\2", source)


def secrets_in(holders: Iterable[object], variables: Mapping[str, object] = {}) -> frozenset[str]:
    """The secret texts in these, the environment, the notebook's globals and other `variables`."""
    named = [*vars(sys.modules["__main__"]).copy().items(), *variables.items()]
    found = itertools.chain(
        *(_secrets(name, value, 3) for name, value in named if str(name)[0] != "_"),
        *(_secrets(name, value, 0, is_setting=True) for name, value in os.environ.items()),
        *(_secrets("", holder, 4, is_setting=True) for holder in holders),
    )
    return frozenset(text for text in found if len(text) >= _SHORTEST_SECRET)


def holds_secret(name: str, text: str) -> bool:
    """By its name or by a password in it, and not just for looking generated."""
    return any(len(found) >= _SHORTEST_SECRET for found in _in_text(name, text, is_setting=False))


def _secrets(name: str, value: Any, depth: int, *, is_setting: bool = False) -> Iterator[str]:
    kind = type(value)
    if issubclass(kind, str):
        yield from _in_text(name, value, is_setting) if len(value) < _LONGEST_SECRET else ()
    elif hasattr(kind, "get_secret_value"):
        yield from _secrets("secret", value.get_secret_value(), depth)
    elif kind in (tuple, list) and len(value) <= _MOST_ITEMS and _IS_SECRET.search(name):
        yield from (item for item in value if type(item) is str)
    elif depth and (hasattr(kind, "model_fields") or _is_a_few(value, is_setting)):
        for field, item in dict(value).items():
            yield from _secrets(str(field), item, depth - 1, is_setting=is_setting)


def _is_a_few(value: Any, is_setting: bool) -> bool:
    """A larger dict among the globals is data, and another mapping may be slow to read."""
    if is_setting:
        return isinstance(value, Mapping)
    return type(value) is dict and len(value) <= _MOST_SETTINGS


def _in_text(name: str, text: str, is_setting: bool) -> Iterator[str]:
    may_be = is_setting or _MAY_BE_SECRET.search(name)
    if _IS_SECRET.search(name) or (may_be and _LIKE_A_KEY.fullmatch(text)):
        yield text
    if "://" in text:
        yield from (match[2] for match in _IN_TEXT[0].finditer(text))
    if "=" in text:
        yield from (match[1] for match in _PASSWORD_IN_DSN.finditer(text))
