"""Turns a definition into a step, by finding a source for each of its parameters."""

import inspect
import typing
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from rivers.definitions.arguments import Argument, Source
from rivers.definitions.composition import InvokedNodeOutput
from rivers.definitions.executors import EXECUTOR_KEY
from rivers.definitions.record import Definition, OutputDef
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.settings import IOHandler
from rivers.definitions.signatures import CONTEXT_NAMES, Parameter, config_model, read_signature
from rivers.exceptions import GraphValidationError, PartitionValidationError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.planning.partitioning import refuse_idle_mappings, with_mappings
from rivers.planning.step import Step
from rivers.spelling import suggest


class Inside(NamedTuple):
    """An inner step's place in a graph asset."""

    graph: Definition
    output: OutputDef
    earlier: Mapping[str, OutputDef]


@dataclass(frozen=True)
class Wiring:
    outputs: Mapping[str, OutputDef]
    multi_outputs: Mapping[str, list[str]]
    resources: Mapping[str, object]
    retries: Mapping[str, RetryPolicy]
    partition_defs: Mapping[str, PartitionsDefinition]
    externals: Collection[str]

    def with_handler(self, output: OutputDef) -> OutputDef:
        """With all that it gives by name looked up."""
        if isinstance(output.partitions_def, str):
            output = output._replace(partitions_def=self.partitions(output))
        if not isinstance(output.io_handler, str):
            return output
        return output._replace(io_handler=self._handler(output.name, output.io_handler))

    def partitions(self, output: OutputDef) -> PartitionsDefinition | None:
        name: PartitionsDefinition | str | None = output.partitions_def
        if isinstance(name, str) and name not in self.partition_defs:
            raise GraphValidationError(
                f"{output.name}: its partitions_def {name!r} is not in the repository's "
                f"partition_defs. {suggest(name, self.partition_defs)}"
            )
        return self.partition_defs[name] if isinstance(name, str) else name

    def mapped(
        self, step: Step, graph: Definition | None = None, inner: Mapping[str, OutputDef] = {}
    ) -> Step:
        """An inner step goes by its graph asset's mappings, where it has none of its own."""
        given = {**(graph.mappings if graph else {}), **step.definition.mappings}
        known = {output.name: output for output in step.outputs}
        for name in step.after:
            output = inner.get(name) or self.outputs[name]
            is_named = isinstance(output.partitions_def, str)
            known[name] = (
                output._replace(partitions_def=self.partitions(output)) if is_named else output
            )
        if not graph:
            refuse_idle_mappings(step, set(known))
        if given and step.role == "graph" and step.key in given:
            raise PartitionValidationError(
                f"{step.key}: a graph asset cannot read itself. Make it a single asset."
            )
        return with_mappings(step, given, known)

    def _handler(self, owner: str, handler: object) -> object:
        if isinstance(handler, str) and not isinstance(self.resources.get(handler), IOHandler):
            known = [name for name, item in self.resources.items() if isinstance(item, IOHandler)]
            raise GraphValidationError(
                f"{owner}: its io_handler {handler!r} is not a handler in the repository's "
                f"resources. {suggest(handler, known)}"
            )
        return self.resources[handler] if isinstance(handler, str) else handler

    def retry(self, owner: str, policy: RetryPolicy | str | None) -> RetryPolicy | None:
        if policy is None or isinstance(policy, RetryPolicy):
            return policy
        if not isinstance(policy, str) or policy not in self.retries:
            raise GraphValidationError(
                f"{owner}: its retry {policy!r} is neither an rs.RetryPolicy nor a name in the "
                f"repository's retries. {suggest(str(policy), self.retries)}"
            )
        return self.retries[policy]

    def step(
        self, definition: Definition, wired: Mapping[str, Any], inside: Inside | None = None
    ) -> Step:
        graph, inner = (inside.graph, inside.earlier) if inside else (None, {})
        key = inside.output.name if inside else definition.name
        outputs = tuple(map(self.with_handler, (inside.output,) if inside else definition.outputs))
        settings = (output.metadata for output in (definition.own, *outputs))
        signature = read_signature(definition)
        arguments, model, by_keyword = [], None, False
        for index, parameter in enumerate(signature.parameters):
            name = parameter.name
            by_keyword |= parameter.keyword_only
            source = wired.get(name, InvokedNodeOutput(name))
            if not isinstance(source, InvokedNodeOutput):
                arguments.append(Argument(name, "constant", source, by_keyword))
            elif index == 0 and name not in wired and self.is_context(parameter):
                arguments.append(Argument(name, "context", None, by_keyword))
                model = config_model(definition, parameter)
            elif name == "self" and name not in wired:
                arguments.append(Argument(name, "self", _own(key, outputs, parameter), by_keyword))
            elif upstream := inner.get(source.name) or self.outputs.get(source.name):
                loaded = self.source(upstream, parameter.hint, source, graph or definition)
                arguments.append(Argument(name, "upstream", loaded, by_keyword))
            elif source.name in self.resources:
                resource = self.resources[source.name]
                arguments.append(Argument(name, "resource", resource, by_keyword))
            elif parameter.default is inspect.Parameter.empty:
                raise self.unknown(key, source.name)
            else:
                by_keyword = True
        loads = [argument.value.name for argument in arguments if argument.kind == "upstream"]
        after = (*loads, *self.ordering(definition, signature.parameters))
        return Step(
            key,
            definition.kind,
            definition,
            definition.verb,
            outputs,
            tuple(arguments),
            tuple(dict.fromkeys(after)),
            signature.returns,
            model,
            self.retry(key, definition.retry or (graph.retry if graph else None)),
            next((entry[EXECUTOR_KEY] for entry in settings if EXECUTOR_KEY in entry), None),
        )

    def is_context(self, parameter: Parameter) -> bool:
        name = parameter.name
        return parameter.is_context or (name in CONTEXT_NAMES and name not in self.outputs)

    def source(
        self, upstream: OutputDef, hint: Any, node: InvokedNodeOutput, reader: Definition
    ) -> Source:
        handler, metadata = upstream.io_handler, upstream.metadata
        for dep in reader.deps:
            if dep.is_input and dep.name == upstream.name:
                handler = dep.io_handler or handler
                metadata = {**metadata, **(dep.metadata or {})}
        handler = self._handler(upstream.name, handler)
        if handler is None:
            metadata = hint = None  # type: ignore[assignment]
        partitions = self.partitions(upstream)
        return Source(
            upstream.name,
            handler,
            metadata,
            hint,
            node.gathering,
            partitions,
            upstream.name in self.externals,
        )

    def ordering(self, definition: Definition, parameters: tuple[Parameter, ...]) -> Iterator[str]:
        for dep in definition.deps:
            if dep.is_input and all(parameter.name != dep.name for parameter in parameters):
                raise GraphValidationError(
                    f"{definition.name}: deps has the input {dep.name!r}, but there is no such "
                    f"parameter. Add one or, only to run after it, use rs.AssetDef.dep."
                )
            if dep.name == "self" and dep.partition_mapping:
                continue
            if dep.name in self.outputs:
                yield dep.name
            elif dep.name in self.multi_outputs:
                yield from self.multi_outputs[dep.name]
            else:
                raise GraphValidationError(
                    f"{definition.name}: its dependency {dep.name!r} is not defined. "
                    + suggest(dep.name, self.outputs)
                )

    def unknown(self, key: str, name: str) -> GraphValidationError:
        if name in CONTEXT_NAMES:
            remedy = "A context must be the first parameter."
        elif name in self.multi_outputs:
            remedy = f"Take one of its outputs: {', '.join(self.multi_outputs[name])}."
        else:
            others = (known for known in (*self.outputs, *self.resources) if known != key)
            remedy = f"Define it, or give it a default. {suggest(name, others)}"
        return GraphValidationError(
            f"{key}: its parameter {name!r} is not an asset, a task or a resource. {remedy}"
        )


def _own(key: str, outputs: tuple[OutputDef, ...], parameter: Parameter) -> Source:
    if len(outputs) > 1:
        raise GraphValidationError(
            f"{key}: `self` cannot tell which of its outputs to load. "
            "Make the output that builds on itself a single asset."
        )
    hint = next(iter(typing.get_args(parameter.hint)), None)
    own = outputs[0]
    return Source(own.name, own.io_handler, own.metadata, hint, None, own.partitions_def)
