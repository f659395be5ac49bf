"""All the steps of a repository, and the edges between them."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from rivers.definitions.record import Definition, OutputDef
from rivers.definitions.retries import RetryPolicy
from rivers.exceptions import AssetDefinitionError, CycleError, RiversError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.planning.graph_assets import graph_steps, trace_graph
from rivers.planning.step import Step
from rivers.planning.wiring import Wiring


class Graph:
    def __init__(
        self,
        definitions: Sequence[Definition],
        resources: Mapping[str, object],
        retries: Mapping[str, RetryPolicy],
        partition_defs: Mapping[str, PartitionsDefinition],
        broken: Mapping[str, Exception] | None = None,
    ) -> None:
        """`broken` has the names of definitions that could not be read, and why not."""
        self._broken: dict[Definition, Exception] = {}
        taken = {output.name for definition in definitions for output in definition.outputs}
        for name, problem in (broken or {}).items():
            own = OutputDef(f"{name} (2)" if name in taken else name)
            self._broken[Definition("single", None, own, (own,))] = problem
        definitions = [*definitions, *self._broken]
        self.steps: dict[str, Step] = {}
        self.inner_only: set[str] = set()
        """Tasks that graph assets call. They run alone only when named or depended on."""
        outputs = _named_outputs(definitions)
        multi_outputs = {
            definition.name: [output.name for output in definition.outputs]
            for definition in definitions
            if definition.kind == "multi"
        }
        externals = {each.name for each in definitions if each.kind == "external"}
        self.wiring = Wiring(outputs, multi_outputs, resources, retries, partition_defs, externals)
        self.producer: dict[str, Step] = {}
        for definition in definitions:
            for step in self._steps_of(definition):
                if step.key in self.steps or (step.parent and step.key in outputs):
                    raise AssetDefinitionError(f"Two steps are named {step.key!r}. Rename one.")
                self.steps[step.key] = step
                self.producer.update((output.name, step) for output in step.outputs)
        needed = {
            name
            for step in self.steps.values()
            if step.key not in self.inner_only
            for name in step.after
        }
        self.inner_only -= needed
        for name in (name for name in self.producer if "@" in name):
            other = self.producer.get(name.partition("@")[0])
            if other and other.is_partitioned:
                raise AssetDefinitionError(
                    f"{name!r} looks like a partition of {other.key}. Rename it."
                )

    def _steps_of(self, definition: Definition) -> list[Step]:
        try:
            if definition in self._broken:
                raise self._broken[definition]
            if definition.kind != "graph":
                return [self.wiring.mapped(self.wiring.step(definition, {}))]
            trace, returned = trace_graph(self.wiring, definition)
            called = (call.definition for call in trace.calls.values())
            self.inner_only.update(task.name for task in called if task.kind == "task")
            return list(graph_steps(self.wiring, definition, trace, returned))
        except RiversError as problem:
            kind = definition.kind
            outputs = tuple(
                o._replace(partitions_def=None) if isinstance(o.partitions_def, str) else o
                for o in definition.outputs
            )
            return [Step(definition.name, kind, definition, None, outputs, problem=problem)]

    @cached_property
    def outputs(self) -> dict[str, OutputDef]:
        return {output.name: output for step in self.steps.values() for output in step.outputs}

    @cached_property
    def public(self) -> list[str]:
        """The outputs that an empty selection stands for."""
        return [name for name in self.wiring.outputs if name not in self.inner_only]

    @cached_property
    def consumers(self) -> dict[str, list[Step]]:
        consumers = defaultdict(list)
        for step in self.steps.values():
            for name in step.after:
                consumers[name].append(step)
        return dict(consumers)

    def step_of(self, key: str) -> Step | None:
        """For the key of a step, of a partition of one, or of an instance of a fan-out."""
        names = key, key.partition("@")[0], key.partition("[")[0]
        return next(filter(None, map(self.steps.get, names)), None)

    def is_part_of(self, key: str, whole: str) -> bool:
        """Whether it is that step, or one of its partitions, inner steps or instances."""
        step, outer = self.step_of(key), self.step_of(whole)
        if step is None or outer is None or outer.key not in (step.key, step.parent):
            return False
        own, wanted = key.removeprefix(step.key), whole.removeprefix(outer.key)
        return not wanted or own == wanted or own.startswith(f"{wanted}[")

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These outputs, and all that they are made from."""
        found, todo = set(names), list(names)
        while todo:
            new = set(self.producer[todo.pop()].after) - found
            found |= new
            todo += new
        return found

    def downstream(self, names: Iterable[str]) -> set[str]:
        found, todo = set(names), list(names)
        while todo:
            steps = self.consumers.get(todo.pop(), ())
            new = {output.name for step in steps for output in step.outputs} - found
            found |= new
            todo += new
        return found

    def ordered(self, keys: Iterable[str]) -> list[Step]:
        """These steps, upstream first. Raises the first problem among them."""
        chosen = {key: self.steps[key] for key in keys}
        for step in chosen.values():
            if step.problem:
                raise step.problem.with_traceback(None)
        waits = {
            key: [self.producer[name].key for name in step.after] for key, step in chosen.items()
        }
        position = {key: index for index, key in enumerate(chosen)}
        # Most pipelines are written upstream first, and keeping that order reads best.
        if all(position.get(first, -1) < position[key] for key in waits for first in waits[key]):
            return list(chosen.values())
        sorter = graphlib.TopologicalSorter(dict.fromkeys(chosen, ()))
        for key, firsts in waits.items():
            sorter.add(key, *(first for first in firsts if first in chosen))
        try:
            return [chosen[key] for key in sorter.static_order()]
        except graphlib.CycleError as error:
            cycle = error.args[1]
            remedy = (
                "To read its own last value, give it a parameter `self: rs.SelfDependency`."
                if len(cycle) == 2
                else "Remove one of these dependencies."
            )
            refusal = CycleError(f"{cycle[0]} depends on itself: {' → '.join(cycle)}. {remedy}")
            refusal.steps = cycle
            raise refusal from None


def name_clash(definition: Definition, owners: dict[str, Definition]) -> str | None:
    """Claims a definition's names in `owners`, or says who has one of them already."""
    names = dict.fromkeys((definition.name, *(output.name for output in definition.outputs)))
    for name in names:
        if name in owners:
            return (
                f"{_label(owners[name])} and {_label(definition)} are both named {name!r}. "
                "Rename one, or give it a `name` of its own."
            )
    owners.update(dict.fromkeys(names, definition))
    return None


def _named_outputs(definitions: Sequence[Definition]) -> dict[str, OutputDef]:
    owners: dict[str, Definition] = {}
    for definition in definitions:
        if clash := name_clash(definition, owners):
            raise AssetDefinitionError(clash)
    return {output.name: output for definition in definitions for output in definition.outputs}


def _label(definition: Definition) -> str:
    return getattr(definition.source_class or definition.verb, "__name__", definition.name)
