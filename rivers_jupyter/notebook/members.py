"""Decides which of the things that a notebook holds are part of its pipeline."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from rivers import Asset, CodeRepository, ExternalAsset, Job
from rivers.definitions.assets import definition_of
from rivers.definitions.class_form import VERBS, has_verb
from rivers.definitions.record import Declared, name_of
from rivers.definitions.signatures import read_signature
from rivers.definitions.triggers import Trigger
from rivers.exceptions import ConfigurationError, RiversError
from rivers.pickling.data import goes_by_name
from rivers.pickling.origins import look_up


def is_asset_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Asset)


def _is_runnable(cls: Any) -> bool:
    if has_verb(cls) or (issubclass(cls, ExternalAsset) and cls.io_handler is not None):
        return True
    # A misspelt verb deserves its error, not silence.
    return bool(difflib.get_close_matches(VERBS[cls._kind], vars(cls), cutoff=0.85))


def _is_finished(value: Declared) -> bool:
    """`rs.Asset(group=...)`, kept in a variable to decorate with, is not yet an asset."""
    definition = value.definition
    return definition.verb is not None or (definition.kind == "external" and bool(definition.name))


def choose(found: Iterable[Any], named: list[Any]) -> list[Any]:
    """All that was `named`, and what among the `found` is neither a base nor private."""
    found = list(found)
    classes = [value for value in (*found, *named) if is_asset_class(value)]
    bases = {base for cls in classes for base in cls.__mro__[1:]}
    chosen = {id(value): value for value in named}
    spare = {}
    for value in found:
        if is_asset_class(value) and not value.__name__.startswith("_") and _is_runnable(value):
            if value in bases and id(value) not in chosen:
                spare[value] = _provided(value)
            else:
                chosen[id(value)] = value
        elif isinstance(value, Job | Trigger) or (
            isinstance(value, Declared) and _is_finished(value)
        ):
            chosen[id(value)] = value
    # A base stays an asset if something depends on it.
    asked = list(chosen.values())
    while spare and asked:
        wanted = {name for value in asked for name in _wanted(value)}
        asked = [base for base, names in spare.items() if not wanted.isdisjoint(names)]
        for base in asked:
            chosen[id(base)] = base
            del spare[base]
    return list(chosen.values())


def _provided(cls: type) -> set[str | None]:
    names = {name_of(cls)}
    with suppress(RiversError):
        names.update(output.name for output in definition_of(cls).outputs)
    return names


def _wanted(value: Any) -> Iterator[str | None]:
    if isinstance(value, Job | Trigger):
        yield from map(
            name_of, value.assets if isinstance(value, Job) else value.asset_selection or ()
        )
        return
    with suppress(RiversError):
        definition = definition_of(value) if isinstance(value, type) else value.definition
        yield from (dep.name for dep in definition.deps)
        yield from (parameter.name for parameter in read_signature(definition).parameters)


def expand(label: str, value: Any) -> Iterator[Any]:
    """The definitions, and the repositories, in something that was registered by name."""
    if isinstance(value, CodeRepository):
        yield value
        own = (asset.definition.source_class or asset for asset in value.assets.values())
        yield from expand(
            label, [*own, *value.tasks, *value.jobs.values(), *value.schedules, *value.sensors]
        )
    elif isinstance(value, ModuleType):
        held = [item for name, item in vars(value).items() if not name.startswith("_")]
        repositories = [item for item in held if isinstance(item, CodeRepository)]
        yield from expand(label, repositories or choose(held, []))
    elif isinstance(value, list | tuple | set | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from expand(label, item)
    elif is_asset_class(value):
        # A list may still hold a class whose cell has been run again since.
        yield look_up(value.__module__, value.__qualname__) if goes_by_name(value) else value
    elif isinstance(value, Declared | Job | Trigger):
        yield value
    else:
        raise ConfigurationError(
            f"{label} holds something of type {type(value).__name__}. Register assets, "
            "tasks or jobs, a list of them, a module or a CodeRepository."
        )
