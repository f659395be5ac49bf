"""Where the fingerprint of a step starts from."""

from collections.abc import Iterator, Mapping
from typing import Any

from rivers.fingerprints.fingerprint import THIS_PROCESS, Root
from rivers.fingerprints.members import label_in
from rivers.planning.graph import Graph
from rivers.planning.step import Step

_READABLE = {"tags": "tags", "kinds": "kinds", "group": "group", "metadata": "asset_metadata"}


def roots_of(graph: Graph, step: Step, config: Any) -> Iterator[Root]:
    verb, cls = step.verb, step.definition.source_class
    if getattr(verb, "__self__", False) is cls and cls and not step.action:
        yield Root(label_in(cls.__module__, cls.__qualname__), cls)
    else:
        yield Root(getattr(verb, "__qualname__", "its command"), verb)
    if step.parent or step.role == "graph":
        wiring = [
            (name, kind, *((value.name, value.gathering) if kind == "upstream" else ()))
            for name, kind, value, _ in step.arguments
        ]
        yield Root("its place in the graph", (*wiring, step.mapped), is_secret=True)
    versions = [output.code_version for output in step.outputs]
    if step.parent:
        versions.append(graph.steps[step.parent].definition.own.code_version)
    if any(versions):
        yield Root("code_version", versions[0] if len(versions) == 1 else tuple(versions))
    if config is not None:
        yield Root("its config class", type(config))
        yield from (Root(f"config.{field}", value) for field, value in config)
    for output in step.outputs:
        if windows := output.partitions_def and output.partitions_def.grain:
            yield Root(f"the windows of `{output.name}`", windows)
        if output.io_handler is not None:
            yield _handler(output.name, output.io_handler, output.metadata, output.type_hint)
    yield from _arguments(step)


def _arguments(step: Step) -> Iterator[Root]:
    for name, kind, value, _ in step.arguments:
        if kind == "constant":
            yield Root(f"the argument `{name}`", value)
        elif kind == "resource":
            yield Root(f"the resource `{name}`", _settings(value), is_secret=True)
        elif kind == "upstream" and value.io_handler is not None:
            yield _handler(value.name, value.io_handler, value.metadata, None)
        elif kind == "context":
            for setting, word in _READABLE.items():
                held = getattr(step.definition.own, setting)
                yield Root(f"its {setting}", held, only_if_named=word)


def _handler(name: str, handler: Any, metadata: Mapping[str, str] | None, hint: object) -> Root:
    told = tuple(entry for entry in (metadata or {}).items() if not entry[0].startswith("rivers/"))
    # Values in memory go with their handler, and with the process.
    is_in_memory = getattr(handler, "stays_in_process", False)
    settings = (
        (THIS_PROCESS, getattr(handler, "identity", id(handler)))
        if is_in_memory
        else _settings(handler)
    )
    return Root(f"the io_handler of `{name}`", (settings, told, repr(hint)), is_secret=True)


def _settings(holder: Any) -> object:
    """A model's private attributes are live state, not settings."""
    return (type(holder), *holder) if hasattr(type(holder), "model_fields") else holder
