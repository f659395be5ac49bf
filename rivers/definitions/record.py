"""The one frozen record that every asset and task reduces to, in class or decorator form."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rivers.definitions.actions import AssetAction
from rivers.definitions.compute import Compute
from rivers.definitions.conditions import AutomationCondition
from rivers.definitions.hooks import Hook
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.settings import ACCEPTED, IOHandler, Kind, check_settings, snake_case
from rivers.exceptions import AssetDefinitionError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.partitions.mappings import PartitionMapping
from rivers.partitions.strategies import BackfillStrategy


@dataclass(frozen=True)
class DepDef:
    """An edge. An input says how a parameter is loaded, and any other only orders."""

    name: str
    is_input: bool = False
    io_handler: IOHandler | str | None = None
    metadata: Mapping[str, str] | None = None
    partition_mapping: PartitionMapping | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.partition_mapping, PartitionMapping | None):
            raise AssetDefinitionError(
                f"The dependency {self.name!r}: give partition_mapping as an rs.PartitionMapping."
            )


class AssetDef:
    """One output of a multi asset."""

    def __init__(
        self,
        name: str | None = None,
        *,
        tags: str | Sequence[str] | None = None,
        kinds: str | Sequence[str] | None = None,
        group: str | None = None,
        code_version: str | None = None,
        io_handler: IOHandler | str | None = None,
        metadata: Mapping[str, str] | None = None,
        pool: str | Sequence[str] | None = None,
        pool_slots: int | Mapping[str, int] | None = None,
        deps: Sequence[object] | None = None,
        type_hint: Any = None,
        partitions_def: PartitionsDefinition | str | None = None,
        partition_mapping: Mapping[str, PartitionMapping] | None = None,
        actions: Sequence[AssetAction] | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key in ACCEPTED["output"]}
        self.settings = check_settings("output", name or "AssetDef", given)
        self.name = name
        self.tags = list(self.settings.get("tags", ()))
        self.kinds = list(self.settings.get("kinds", ()))
        self.group = group
        self.code_version = code_version
        self.io_handler = io_handler
        self.metadata = metadata
        self.pool = list(self.settings.get("pool", ()))
        self.deps = list(edges_of(name or "AssetDef", deps or ()))
        self.type_hint = type_hint
        self.partitions_def = partitions_def
        self.partition_mapping = partition_mapping
        self.actions = list(actions or ())

    @staticmethod
    def input(
        name: str,
        partition_mapping: PartitionMapping | None = None,
        io_handler: IOHandler | str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> DepDef:
        """Overrides how the parameter of this name is loaded."""
        given = {"name": name, "io_handler": io_handler, "metadata": metadata}
        checked = check_settings("output", "AssetDef.input", given)
        return DepDef(is_input=True, partition_mapping=partition_mapping, **checked)

    @staticmethod
    def dep(name: str, partition_mapping: PartitionMapping | None = None) -> DepDef:
        """Runs after `name` without loading it."""
        checked = check_settings("output", "AssetDef.dep", {"name": name})
        return DepDef(partition_mapping=partition_mapping, **checked)

    def __repr__(self) -> str:
        return f"AssetDef({self.name!r})"


class OutputDef(NamedTuple):
    """A name under which a value is stored, with all the settings that apply to it."""

    name: str
    tags: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    group: str | None = None
    code_version: str | None = None
    io_handler: Any = None
    metadata: Mapping[str, str] = {}
    pool: tuple[tuple[str, int], ...] = ()
    type_hint: Any = None
    partitions_def: Any = None


@dataclass(frozen=True, eq=False)
class Definition:
    kind: Kind
    verb: Callable[..., Any] | None
    own: OutputDef
    """Its name and settings. For any kind but multi, this is also its one output."""
    outputs: tuple[OutputDef, ...]
    deps: tuple[DepDef, ...] = ()
    hooks: tuple[Hook, ...] = ()
    retry: RetryPolicy | str | None = None
    compute: Compute | None = None
    node_io_handler: Any = None
    cache: bool | str | None = None
    source_class: type | None = None
    mappings: Mapping[str, PartitionMapping] = field(default_factory=dict)
    """By the name of the input."""
    actions: Mapping[str, Mapping[str, AssetAction]] = field(default_factory=dict)
    """By output, and then by verb."""
    backfill_strategy: BackfillStrategy | None = None
    condition: AutomationCondition | None = None

    @property
    def name(self) -> str:
        return self.own.name

    @property
    def is_async(self) -> bool:
        verb: Any = self.verb
        while verb is not None:
            flags = getattr(getattr(verb, "__code__", None), "co_flags", 0)
            if flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
                return True
            verb = (
                verb.func
                if isinstance(verb, functools.partial)
                else getattr(verb, "__wrapped__", None)
            )
        return False


class Declared:
    """What users hold in place of a `Definition`: an asset or a task."""

    definition: Definition


def name_of(item: object) -> str | None:
    """The name of an asset or a task that is given as a name, an object or a class."""
    if isinstance(item, str):
        return item
    if isinstance(item, Declared):
        return item.definition.name
    if isinstance(item, type) and issubclass(item, Declared):
        return getattr(item, "name", None) or snake_case(item.__name__)
    return None


def edges_of(owner: str, deps: Iterable[object]) -> Iterable[DepDef]:
    for dep in deps:
        if isinstance(dep, DepDef):
            yield dep
        elif name := name_of(dep):
            yield DepDef(name)
        else:
            raise AssetDefinitionError(
                f"{owner}: deps holds a {type(dep).__name__}. List names, asset classes, "
                "rs.AssetDef.dep(...) or rs.AssetDef.input(...)."
            )
