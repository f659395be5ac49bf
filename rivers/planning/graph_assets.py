"""A graph asset becomes a step for each call in its `compose`, and a last one for its value."""

import inspect
from collections.abc import Iterator
from dataclasses import replace

from rivers.definitions.arguments import Argument
from rivers.definitions.composition import InvokedNodeOutput, Trace
from rivers.definitions.executors import EXECUTOR_KEY, NODE_EXECUTOR_KEY
from rivers.definitions.record import Definition, OutputDef
from rivers.definitions.signatures import read_signature
from rivers.exceptions import GraphValidationError, PartitionValidationError
from rivers.planning.step import Step
from rivers.planning.wiring import Inside, Wiring


def pass_on(value: object) -> object:
    return value


def trace_graph(wiring: Wiring, graph: Definition) -> tuple[Trace, InvokedNodeOutput]:
    given = {}
    for parameter in read_signature(graph).parameters:
        name = parameter.name
        if wiring.is_context(parameter) or name == "self":
            raise GraphValidationError(
                f"{graph.name}: compose() runs before any step, so it cannot take {name!r}. "
                "Give that parameter to a task."
            )
        is_known = name in wiring.outputs or name in wiring.resources
        if is_known or parameter.default is inspect.Parameter.empty:
            given[name] = InvokedNodeOutput(name)
    trace = Trace(graph.name)
    return trace, trace.compose(graph, given)


def graph_steps(
    wiring: Wiring, graph: Definition, trace: Trace, returned: InvokedNodeOutput
) -> Iterator[Step]:
    signature, settings = read_signature(graph), graph.own.metadata
    taken = []
    for name, _, default, _ in signature.parameters:
        if name in wiring.outputs:
            taken.append(name)
        elif name not in wiring.resources and default is inspect.Parameter.empty:
            raise wiring.unknown(graph.name, name)
    ordering = tuple(wiring.ordering(graph, signature.parameters))
    inner: dict[str, OutputDef] = {}
    partitions = wiring.partitions(graph.own)
    mappings = dict(graph.mappings)
    by_task_name: dict[str, InvokedNodeOutput] = {}
    for key, call in trace.calls.items():
        task = call.definition
        # An asset's handler holds that asset, and no inner step may write over it.
        handler = task.own.io_handler if task.kind == "task" else None
        output = task.own._replace(
            name=key, io_handler=handler or graph.node_io_handler, partitions_def=partitions
        )
        if task.kind == "task" and wiring.partitions(task.own) not in (None, partitions):
            raise PartitionValidationError(
                f"{key}: the task has other partitions than its graph asset. Give them the same, "
                "or take partitions_def off the task."
            )
        step = wiring.step(task, {**by_task_name, **call.wired}, Inside(graph, output, inner))
        inner[key] = step.outputs[0]
        if task.kind == "task" and not call.mapped:
            by_task_name[task.name] = InvokedNodeOutput(key)
        step = step._replace(
            role="split" if call.mapped else step.role,
            after=tuple(dict.fromkeys((*step.after, *ordering))),
            executor=settings.get(NODE_EXECUTOR_KEY) or settings.get(EXECUTOR_KEY),
            parent=graph.name,
            mapped=call.mapped,
            limit=call.limit,
        )
        step = wiring.mapped(step, graph, inner)
        mappings.update(step.mappings)
        yield step
    result = inner.get(returned.name) or wiring.outputs.get(returned.name)
    if result is None:
        raise wiring.unknown(graph.name, returned.name)
    if returned.gathering:
        returned = replace(returned, gathering="list")  # An iterator cannot be stored.
    last = Step(
        graph.name,
        "graph",
        graph,
        pass_on,
        (wiring.with_handler(graph.own),),
        (Argument("value", "upstream", wiring.source(result, signature.returns, returned, graph)),),
        tuple(dict.fromkeys((result.name, *inner, *taken, *ordering))),
        signature.returns,
        retry=wiring.retry(graph.name, graph.retry),
        executor=settings.get(EXECUTOR_KEY),
    )
    # What only an inner step's own mapping can read is read the same way here.
    yield wiring.mapped(last, replace(graph, mappings=mappings), inner)
