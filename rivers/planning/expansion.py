"""Turns each partitioned step of a plan into instances: one for a key, or one for a batch.

An instance is a step like any other, named `step@key`, whose outputs are named `output@key`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from rivers.definitions.arguments import Reading, Share
from rivers.definitions.record import OutputDef
from rivers.partitions.definitions import Lookup, PartitionsDefinition, TimeWindow
from rivers.partitions.keys import WHOLE, name_at
from rivers.partitions.mappings import ForKeys
from rivers.partitions.strategies import BackfillStrategy
from rivers.planning.graph import Graph
from rivers.planning.plan import Plan
from rivers.planning.step import Step

Asked = Mapping[str, Collection[str]]
"""Keys, by output."""


class Keyring:
    """The partitions of each output, with dynamic keys as they were when first asked for."""

    def __init__(self, graph: Graph, lookup: Lookup) -> None:
        self._outputs, self._lookup = graph.outputs, lookup
        self._bound: dict[str, PartitionsDefinition | None] = {}

    def __getitem__(self, name: str) -> PartitionsDefinition | None:
        if name not in self._bound:
            definition = self._outputs[name].partitions_def
            self._bound[name] = definition and definition.bound(self._lookup)
        return self._bound[name]


def instances_of(step: Step, keys: Asked, keyring: Keyring) -> Iterator[Step]:
    """One for each key that any of the step's outputs is wanted for."""
    outputs: dict[str, tuple[OutputDef, ...]] = {}
    for output in step.outputs:
        for key in keys.get(output.name, ()) if output.partitions_def else (WHOLE,):
            outputs[key] = (*outputs.get(key, ()), output)
    inputs = [(name, mapping, keyring[name]) for name, mapping in step.mappings.items()]
    for key, made in outputs.items():
        own, reads, after = keyring[made[0].name], {}, []
        for name, mapping, upstream in inputs:
            read = mapping.read(key, own, upstream)
            reads[name] = Reading(read, mapping.gives_many(own, upstream))
            after += [name_at(name, each) for each in read]
        yield step.instance(name_at(step.key, key), made, after, Share(step.key, (key,), reads))


def expand(plan: Plan, asked: Asked, keyring: Keyring, *, with_upstream: bool) -> Plan:
    """What is asked for, and with it the partitions that those read, if `with_upstream`."""
    if not any(step.is_partitioned or step.mappings for step in plan.steps.values()):
        return plan
    wanted: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for name, keys in asked.items():
        producer = plan.graph.producer[name]
        wanted[producer.parent or name].update(dict.fromkeys(keys))
    groups: list[list[Step]] = []
    for step in reversed(list(plan.steps.values())):
        if not (step.is_partitioned or step.mappings):
            groups.append([step])
            continue
        pulled = {
            name
            for name in step.mappings
            if with_upstream or plan.graph.producer[name].parent or _is_reference(plan, name)
        }
        own = [output.name for output in step.outputs]
        found: dict[str, Step] = {}
        todo: Asked = {name: list(wanted[name]) for name in own}
        while True:
            earlier: defaultdict[str, list[str]] = defaultdict(list)
            for instance in instances_of(step, todo, keyring):
                found[instance.key] = instance
                for name in pulled:
                    new = [key for key in instance.reads[name].keys if key not in wanted[name]]
                    wanted[name].update(dict.fromkeys(new))
                    earlier[name] += new if name in own else ()
            if not any(earlier.values()):
                break
            todo = earlier
        groups.append(list(found.values()))
        reads_itself = any(name in step.mappings for name in own)
        if reads_itself and (definition := keyring[own[0]]):
            groups[-1].sort(key=lambda each: definition.window(each.keys[0]) or ())
    return replace(plan, steps={step.key: step for group in reversed(groups) for step in group})


def _is_reference(plan: Plan, name: str) -> bool:
    return name in plan.bases and plan.bases[name].role == "external"


def strategy_of(step: Step, chosen: BackfillStrategy | None) -> BackfillStrategy:
    return chosen or step.definition.backfill_strategy or BackfillStrategy.multi_run()


def batched(plan: Plan, chosen: BackfillStrategy | None, *, split_at_gaps: bool) -> Plan:
    """Joins the instances that are to run as one. A graph asset always goes key by key."""
    if plan.steps is plan.bases:
        return plan
    groups: dict[tuple[object, ...], list[Step]] = {}
    for step in plan.steps.values():
        strategy = strategy_of(step, chosen)
        if (
            step.keys[0] == WHOLE
            or step.parent
            or step.role == "graph"
            or strategy.kind == "multi_run"
        ):
            groups[step.key,] = [step]
        else:
            names = tuple(output.name for output in step.outputs)
            groups.setdefault((step.base, names, strategy.group_of(step.keys[0])), []).append(step)
    steps: list[Step] = []
    for label, parts in groups.items():
        if len(label) == 1:
            steps += parts
        else:
            steps += map(_batch, _unbroken(parts) if split_at_gaps else [parts])
    return replace(plan, steps={step.key: step for step in steps})


def _unbroken(parts: list[Step]) -> Iterator[list[Step]]:
    """A batch's time window must not take in partitions that are left out for being up to date."""
    definition = parts[0].outputs[0].partitions_def
    if not isinstance(definition, TimeWindow):
        yield parts
        return
    timed = sorted((definition.window(part.keys[0]) or (), n) for n, part in enumerate(parts))
    stretch: list[Step] = []
    reached = None
    for window, index in timed:
        if stretch and window[:1] != reached:
            yield stretch
            stretch = []
        stretch.append(parts[index])
        reached = window[1:]
    yield stretch


def _batch(parts: Sequence[Step]) -> Step:
    first, keys = parts[0], [part.keys[0] for part in parts]
    own, reads = {output.name for output in first.outputs}, {}
    after: list[str] = []
    if first.action:
        after = list(dict.fromkeys(name for part in parts for name in part.after))
    for name in first.mappings:
        read = dict.fromkeys(key for part in parts for key in part.reads[name].keys)
        for key in keys if name in own else ():
            read.pop(key, None)
        is_whole = WHOLE in read or isinstance(first.mappings[name], ForKeys)
        reads[name] = Reading([*read], is_many=not is_whole)
        after += [name_at(name, key) for key in read]
    label = keys[0] if len(keys) == 1 else f"{keys[0]}…{keys[-1]}"
    share = Share(first.base, keys, reads, is_batch=True)
    batch = first.instance(name_at(first.base, label), first.outputs, after, share)
    return batch._replace(parts=tuple(parts))
