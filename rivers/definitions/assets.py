"""The four kinds of asset. Each is both a base class and what its decorator gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypedDict, Unpack

from rivers.definitions.actions import AssetAction
from rivers.definitions.class_form import read_class
from rivers.definitions.composition import active_trace, call_or_wire
from rivers.definitions.compute import Compute
from rivers.definitions.conditions import AutomationCondition
from rivers.definitions.defining import define
from rivers.definitions.hooks import Hook
from rivers.definitions.record import AssetDef, Declared, Definition
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.settings import IOHandler, Kind
from rivers.exceptions import AssetDefinitionError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.partitions.strategies import BackfillStrategy

Verb = Callable[..., Any]


class ExternalSettings(TypedDict, total=False):
    name: str | None
    tags: str | Sequence[str] | None
    kinds: str | Sequence[str] | None
    group: str | None
    metadata: Mapping[str, str] | None
    io_handler: IOHandler | str | None
    hooks: Sequence[Hook] | None
    cache: bool | str | None
    partitions_def: PartitionsDefinition | str | None
    automation_condition: AutomationCondition | None


class _ProducingSettings(ExternalSettings, total=False):
    code_version: str | None
    deps: Sequence[object] | None
    retry: RetryPolicy | str | None
    actions: Sequence[AssetAction] | None


class SingleSettings(_ProducingSettings, total=False):
    compute: Compute | None
    pool: str | Sequence[str] | None
    pool_slots: int | Mapping[str, int] | None
    backfill_strategy: BackfillStrategy | None


class MultiSettings(_ProducingSettings, total=False):
    compute: Compute | None


class GraphSettings(_ProducingSettings, total=False):
    node_io_handler: IOHandler | str | None


class Asset(Declared):
    """Inherit from it and add a `materialize` classmethod, or use it as a decorator."""

    name: str | None = None
    tags: str | Sequence[str] | None = None
    kinds: str | Sequence[str] | None = None
    group: str | None = None
    code_version: str | None = None
    io_handler: IOHandler | str | None = None
    metadata: Mapping[str, str] | None = None
    deps: Sequence[object] | None = None
    hooks: Sequence[Hook] | None = None
    pool: str | Sequence[str] | None = None
    pool_slots: int | Mapping[str, int] | None = None
    retry: RetryPolicy | str | None = None
    compute: Compute | None = None
    cache: bool | str | None = None
    partitions_def: PartitionsDefinition | str | None = None
    backfill_strategy: BackfillStrategy | None = None
    actions: Sequence[AssetAction] | None = None
    automation_condition: AutomationCondition | None = None

    _kind: ClassVar[Kind] = "single"
    _given: Mapping[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.__module__ == __name__:
            if len(args) > 1 or cls._kind != "single":
                raise AssetDefinitionError(
                    "Give an asset's settings by keyword, to rs.Asset, rs.Asset.from_multi, "
                    "rs.Asset.from_graph or rs.Asset.external."
                )
            return SingleAsset._decorating(args[0] if args else kwargs.pop("wraps", None), kwargs)
        if trace := active_trace.get():
            return trace.invoke(read_class(cls, cls._kind), args, kwargs)
        raise AssetDefinitionError(
            f"{cls.__name__}: an asset class has no instances. "
            f"Write {cls.__name__} without parentheses."
        )

    def __init__(self, wraps: Verb | None = None, **settings: Unpack[SingleSettings]) -> None:
        """`__new__` does the work. This signature is for editors and type checkers."""

    @staticmethod
    def from_multi(
        wraps: Verb | None = None,
        output_defs: Sequence[AssetDef] = (),
        **settings: Unpack[MultiSettings],
    ) -> MultiAsset:
        return MultiAsset._decorating(wraps, {**settings, "output_defs": output_defs})

    @staticmethod
    def from_graph(wraps: Verb | None = None, **settings: Unpack[GraphSettings]) -> GraphAsset:
        return GraphAsset._decorating(wraps, settings)

    @staticmethod
    def external(wraps: Verb | None = None, **settings: Unpack[ExternalSettings]) -> ExternalAsset:
        return ExternalAsset._decorating(wraps, settings)

    @classmethod
    def _decorating(cls, verb: Verb | None, given: Mapping[str, Any]) -> Self:
        if isinstance(verb, type | Declared) or not (verb is None or callable(verb)):
            raise AssetDefinitionError(
                f"{verb!r} cannot be made an asset. Decorate a plain function, "
                "give the name as name=..., or inherit from rs.Asset with no decorator."
            )
        asset = cls._holding(define(cls._kind, verb, given))
        if verb is None:
            vars(asset)["_given"] = given
        return asset

    @classmethod
    def _holding(cls, definition: Definition) -> Self:
        asset, own = object.__new__(cls), definition.own
        vars(asset).update(
            own._asdict(),
            definition=definition,
            tags=list(own.tags),
            kinds=list(own.kinds),
            pool=list(own.pool),
            metadata=dict(own.metadata) or None,
            deps=list(definition.deps),
            hooks=list(definition.hooks),
            retry=definition.retry,
            compute=definition.compute,
            cache=definition.cache,
            node_io_handler=definition.node_io_handler,
            automation_condition=definition.condition,
            backfill_strategy=definition.backfill_strategy,
            actions=list({a: None for own in definition.actions.values() for a in own.values()}),
        )
        return asset

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Decorate a function or, once there is one, call it."""
        if "_given" in vars(self) and len(args) == 1:
            return self._decorating(args[0], self._given)
        return call_or_wire(self.definition, args, kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{self.name}: an asset is frozen. Set {name} where it is defined.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Calling an asset needs neither, nor whatever they reach.
        return asset_for, (replace(self.definition, hooks=(), actions={}),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def is_single(self) -> bool:
        return self._kind == "single"

    @property
    def is_multi(self) -> bool:
        return self._kind == "multi"

    @property
    def is_graph(self) -> bool:
        return self._kind == "graph"

    @property
    def is_external(self) -> bool:
        return self._kind == "external"

    @property
    def is_async(self) -> bool:
        return self.definition.is_async

    @property
    def observe_fn(self) -> Verb | None:
        return self.definition.verb if self.is_external else None

    @property
    def output_defs(self) -> list[AssetDef]:
        """A multi asset's outputs, each with the settings that it inherits."""
        outputs = []
        for output in self.definition.outputs if self.is_multi else ():
            slots = dict(output.pool)
            settings = {
                **output._asdict(),
                "pool": list(slots) or None,
                "pool_slots": slots or None,
                "actions": list(self.definition.actions.get(output.name, {}).values()),
            }
            outputs.append(AssetDef(**settings))
        return outputs


class SingleAsset(Asset):
    """One step that gives one value."""


class MultiAsset(Asset):
    """One step that gives several values. Declare each as an `AssetDef` attribute."""

    _kind = "multi"


class GraphAsset(Asset):
    """An asset whose `compose` classmethod wires tasks together."""

    _kind = "graph"
    node_io_handler: IOHandler | str | None = None


class ExternalAsset(Asset):
    """Data made elsewhere, read through its `io_handler`. It may have an `observe` classmethod."""

    _kind = "external"


_KINDS = {kind._kind: kind for kind in (SingleAsset, MultiAsset, GraphAsset, ExternalAsset)}


def asset_for(definition: Definition) -> Asset:
    return _KINDS[definition.kind]._holding(definition)


def definition_of(item: object) -> Definition:
    """Of an asset in either form. This is where a class is read and checked."""
    if isinstance(item, type) and issubclass(item, Asset):
        return read_class(item, item._kind)
    if not isinstance(item, Asset):
        remedy = (
            "List it under tasks=."
            if isinstance(item, Declared)
            else "Decorate a function with @rs.Asset, or inherit a class from rs.Asset."
        )
        raise AssetDefinitionError(f"{getattr(item, '__name__', item)!r} is no asset. {remedy}")
    if not item.name or (item.definition.verb is None and not item.is_external):
        remedy = "Give it a name=." if item.is_external else "Use it to decorate a function."
        raise AssetDefinitionError(f"{item!r} is not complete. {remedy}")
    return item.definition


def as_asset(item: object, definition: Definition | None = None) -> Asset:
    definition = definition or definition_of(item)
    return item if isinstance(item, Asset) else asset_for(definition)
