"""Reads an asset class, and refuses the mistakes that a class body invites."""

import copy
import difflib
import functools
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from rivers.definitions.actions import AssetAction, actions_of_class
from rivers.definitions.defining import define
from rivers.definitions.record import AssetDef, Definition
from rivers.definitions.settings import ACCEPTED, ASSET_SETTINGS, Kind, describe
from rivers.exceptions import AssetDefinitionError

VERBS: dict[Kind, str] = {
    "single": "materialize",
    "multi": "materialize",
    "graph": "compose",
    "external": "observe",
}
_BASES = {
    "materialize": "rs.Asset or rs.MultiAsset",
    "compose": "rs.GraphAsset",
    "observe": "rs.ExternalAsset",
}


def user_classes(cls: type) -> list[type]:
    """The part of the MRO that users wrote, most derived first."""
    return [base for base in cls.__mro__[:-1] if not base.__module__.startswith("rivers.")]


def has_verb(cls: type) -> bool:
    return any(getattr(cls, verb, None) is not None for verb in _BASES)


def read_class(cls: type, kind: Kind) -> Definition:
    body: dict[str, Any] = {}
    for base in reversed(user_classes(cls)):
        body.update(vars(base))
    settings, outputs = {}, []
    for attribute, value in body.items():
        if isinstance(value, AssetDef):
            outputs.append(_named_output(cls, kind, attribute, value))
        elif attribute[0] == "_" or isinstance(value, (AssetAction, classmethod, staticmethod)):
            continue
        elif attribute in ASSET_SETTINGS and not hasattr(value, "__get__"):
            settings[attribute] = value
        elif attribute in ASSET_SETTINGS:
            raise AssetDefinitionError(
                f"{cls.__name__}: the setting {attribute!r} is a {type(value).__name__}, but "
                f"an asset class has no instances. Assign it, as in {attribute} = ..."
            )
        elif not (callable(value) or hasattr(value, "__get__")):
            _refuse_misspelling(cls, kind, attribute)
    if outputs:
        settings["output_defs"] = [*(settings.get("output_defs") or ()), *outputs]
    if isinstance(settings.get("actions") or (), (list, tuple)):
        settings["actions"] = actions_of_class(cls) or None
    return define(kind, _verb(cls, kind, body), settings, cls)


def _named_output(cls: type, kind: Kind, attribute: str, output: AssetDef) -> AssetDef:
    if kind != "multi":
        raise AssetDefinitionError(
            f"{cls.__name__}: {attribute!r} is an AssetDef, but {describe(kind)} has one output. "
            "Inherit from rs.MultiAsset to declare several."
        )
    named = copy.copy(output)
    named.name = output.name or attribute
    return named


def _verb(cls: type, kind: Kind, body: dict[str, Any]) -> Any:
    verb = VERBS[kind]
    for other, bases in _BASES.items():
        if other != verb and hasattr(body.get(other), "__get__"):
            raise AssetDefinitionError(
                f"{cls.__name__}: {describe(kind)} cannot define {other}(). "
                f"Define {verb}() instead, or inherit from {bases}."
            )
    method = body.get(verb)
    if isinstance(method, classmethod):
        return getattr(cls, verb)
    if method is not None:
        raise AssetDefinitionError(
            f"{cls.__name__}: {verb} is not a classmethod, and an asset class has no instances. "
            f"Put @classmethod above it, and write `def {verb}(cls, ...)`."
        )
    if kind == "external" and not difflib.get_close_matches(verb, body, cutoff=0.85):
        return None
    close = difflib.get_close_matches(verb, body, n=1)
    raise AssetDefinitionError(
        f"{cls.__name__}: it has no {verb}() to run. "
        + (
            f"Rename {close[0]!r} to {verb!r}."
            if close
            else f"Add a {verb} classmethod, or leave the class out if it is only a base."
        )
    )


@functools.lru_cache(maxsize=1024)
def _nearly_spelt(attribute: str, kind: Kind) -> str | None:
    singular = attribute.lower().replace("ies", "y")
    close = difflib.get_close_matches(singular, ACCEPTED[kind], n=1, cutoff=0.8)
    return close[0] if close else None


def _refuse_misspelling(cls: type, kind: Kind, attribute: str) -> None:
    setting = _nearly_spelt(attribute, kind)
    if setting is None:
        return
    # A base may hold an attribute that only some of its other subclasses read.
    owner = next(base for base in cls.__mro__ if attribute in vars(base))
    for relative in (*user_classes(cls), *owner.__subclasses__()):
        if any(attribute in _names_in(member) for member in vars(relative).values()):
            return
    raise AssetDefinitionError(
        f"{cls.__name__}: {attribute!r} is no setting, and nothing in the class reads it. "
        f"Did you mean {setting!r}? If not, rename it to {'_' + attribute!r}."
    )


def _names_in(member: Any) -> Iterator[object]:
    if not isinstance(member, CodeType):
        member = getattr(inspect.unwrap(getattr(member, "fget", member)), "__code__", None)
    if isinstance(member, CodeType):
        yield from member.co_names
        for constant in member.co_consts:
            yield from _names_in(constant) if isinstance(constant, CodeType) else [constant]
