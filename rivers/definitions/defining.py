"""From a verb and the settings that were given with it to a `Definition`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rivers.definitions.actions import AssetAction, by_verb
from rivers.definitions.record import AssetDef, Definition, DepDef, OutputDef, edges_of
from rivers.definitions.settings import Kind, check_settings, snake_case
from rivers.exceptions import AssetDefinitionError
from rivers.partitions.mappings import PartitionMapping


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
    deps = list(edges_of(name, settings.get("deps", ())))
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
