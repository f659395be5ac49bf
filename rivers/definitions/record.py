"""The one frozen record that every asset and task reduces to, in class or decorator form."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rivers.definitions.actions import AssetAction, by_verb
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
        self.deps = list(_edges(name or "AssetDef", deps or ()))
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


def define(
    kind: Kind,
    verb: Callable[..., Any] | None,
    given: Mapping[str, Any],
    source_class: type | None = None,
) -> Definition:
    label = source_class.__name__ if source_class else getattr(verb, "__name__", "")
    settings = check_settings(kind, str(given.get("name") or label or kind), given)
    name = settings.setdefault("name", snake_case(label) if source_class else label)
    if kind == "external" and "io_handler" not in settings:
        raise AssetDefinitionError(
            f"{name or 'An external asset'}: an external asset has no way to be read. "
            "Give it an io_handler."
        )
    if kind == "external" and source_class and verb is None and "automation_condition" in settings:
        raise AssetDefinitionError(f"{name}: its condition has nothing to run. Add an observe().")
    own = _output(settings)
    deps = list(_edges(name, settings.get("deps", ())))
    outputs: tuple[OutputDef, ...] = (own,)
    if kind == "multi":
        outputs = _outputs(name or "A multi asset", settings)
        deps += [dep for output in settings["output_defs"] for dep in output.deps]
    return Definition(
        kind,
        verb,
        own,
        outputs,
        tuple(deps),
        settings.get("hooks", ()),
        settings.get("retry"),
        settings.get("compute"),
        settings.get("node_io_handler"),
        settings.get("cache"),
        source_class,
        _mappings(name, settings, deps),
        _actions(name, settings),
        settings.get("backfill_strategy"),
        settings.get("automation_condition"),
    )


def _mappings(
    owner: str, settings: Mapping[str, Any], deps: Sequence[DepDef]
) -> dict[str, PartitionMapping]:
    holders = (settings, *(output.settings for output in settings.get("output_defs", ())))
    given = [pair for holder in holders for pair in holder.get("partition_mapping", {}).items()]
    given += [(dep.name, dep.partition_mapping) for dep in deps if dep.partition_mapping]
    mappings: dict[str, PartitionMapping] = {}
    for name, mapping in given:
        if mappings.setdefault(owner if name == "self" else name, mapping) != mapping:
            raise AssetDefinitionError(f"{owner}: {name!r} has two partition mappings. Keep one.")
    return mappings


def _actions(owner: str, settings: Mapping[str, Any]) -> dict[str, dict[str, AssetAction]]:
    shared = by_verb(owner, settings.get("actions", ()))
    outputs = {o.name: by_verb(o.name, o.actions) for o in settings.get("output_defs", ())}
    return {name: shared | own for name, own in (outputs or {owner: {}}).items() if shared or own}


def _output(settings: Mapping[str, Any]) -> OutputDef:
    return OutputDef(**{k: v for k, v in settings.items() if k in OutputDef._fields})


def _outputs(owner: str, shared: Mapping[str, Any]) -> tuple[OutputDef, ...]:
    outputs: dict[str, OutputDef] = {}
    for declared in shared.get("output_defs", ()):
        if not isinstance(declared, AssetDef) or declared.name is None:
            raise AssetDefinitionError(
                f"{owner}: {declared!r} cannot be an output. List each as rs.AssetDef('name')."
            )
        if declared.name in outputs:
            raise AssetDefinitionError(
                f"{owner}: two outputs are named {declared.name!r}. Rename one."
            )
        metadata = {**shared.get("metadata", {}), **(declared.metadata or {})}
        outputs[declared.name] = _output(
            {**shared, **declared.settings, "name": declared.name, "metadata": metadata}
        )
    if not outputs:
        raise AssetDefinitionError(
            f"{owner}: a multi asset has no outputs. Declare each as an rs.AssetDef, "
            "in the class body or in output_defs."
        )
    return tuple(outputs.values())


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


def _edges(owner: str, deps: Iterable[object]) -> Iterable[DepDef]:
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
