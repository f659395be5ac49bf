"""The plan for running one action on some assets."""

import graphlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from rivers.definitions.actions import RESERVED, ActionOrdering, AssetAction
from rivers.definitions.arguments import Share
from rivers.definitions.jobs import Config
from rivers.exceptions import AssetNotFoundError, GraphValidationError
from rivers.partitions.keys import name_at
from rivers.planning.config import build_config, check_config
from rivers.planning.expansion import Asked
from rivers.planning.graph import Graph
from rivers.planning.plan import Plan
from rivers.planning.step import Step
from rivers.spelling import suggest


def actions_of(graph: Graph, name: str) -> dict[str, AssetAction]:
    step = graph.producer[name]
    return {} if step.parent else dict(step.definition.actions.get(name, {}))


def targets_of(graph: Graph, verb: str, named: Collection[str] | None) -> list[str]:
    """With none named, all that have the verb."""
    names = [n for n in graph.public if verb in actions_of(graph, n)] if named is None else named
    lacking = [name for name in names if verb not in actions_of(graph, name)]
    if lacking or (named is None and not names):
        known = {each for name in lacking[:1] or graph.public for each in actions_of(graph, name)}
        subject = f"{lacking[0]} has no" if lacking else "No asset has the"
        remedy = (
            "Use materialize() or observe() for that." if verb in RESERVED else suggest(verb, known)
        )
        raise AssetNotFoundError(f"{subject} action {verb!r}. {remedy}")
    return list(dict.fromkeys(names))


def action_step(graph: Graph, name: str, action: AssetAction) -> Step:
    """It gets a context and resources, and never an upstream value."""
    producer, output = graph.producer[name], graph.outputs[name]
    if producer.problem:
        raise producer.problem.with_traceback(None)
    definition = replace(
        producer.definition, verb=action.fn, outputs=(output,), deps=(), retry=action.retry
    )
    wiring = replace(graph.wiring, outputs={}, multi_outputs={})
    try:
        step = wiring.step(definition, {})
        if any(argument.kind == "self" for argument in step.arguments):
            raise wiring.unknown(name, "self")
    except GraphValidationError as problem:
        raise GraphValidationError(
            f"The action {action.name!r} takes only a context and resources. {problem}"
        ) from None
    return step._replace(key=name, role="action", action=action, returns=None)


def _nearest(graph: Graph, name: str, targets: Collection[str]) -> Iterator[str]:
    """The targets upstream of it, with none in between."""
    seen, todo = {name}, [name]
    while todo:
        for before in set(graph.producer[todo.pop()].after) - seen:
            seen.add(before)
            if before in targets:
                yield before
            else:
                todo.append(before)


def plan_action(graph: Graph, verb: str, asked: Asked, config: Config | None) -> Plan:
    """`asked` has every target, each with its keys or with just `WHOLE`."""
    actions = {name: actions_of(graph, name)[verb] for name in asked}
    waits: defaultdict[str, list[str]] = defaultdict(list)
    for name, action in actions.items():
        is_ordered = action.ordering is not ActionOrdering.Unordered
        for before in _nearest(graph, name, asked) if is_ordered else ():
            if action.ordering is ActionOrdering.UpstreamFirst:
                waits[name].append(before)
            else:
                waits[before].append(name)
    try:
        order = graphlib.TopologicalSorter({name: waits[name] for name in asked}).static_order()
        bases = {
            name: action_step(graph, name, actions[name])._replace(after=tuple(waits[name]))
            for name in order
        }
    except graphlib.CycleError as cycle:
        raise GraphValidationError(
            f"The orderings of {verb!r} disagree among {', '.join(cycle.args[1][1:])}. "
            "Give them the same one."
        ) from None
    check_config(bases, config)
    steps, held = {}, {name: set(keys) for name, keys in asked.items()}
    for name, base in bases.items():
        for key in asked[name]:
            after = [
                name_at(other, each)
                for other in base.after
                for each in ((key,) if key in held[other] else asked[other])
            ]
            steps[name_at(name, key)] = base.instance(
                name_at(name, key), base.outputs, after, Share(name, (key,), {})
            )
    return Plan(graph, steps, {n: build_config(base, config) for n, base in bases.items()}, bases)
