"""The steps of one run, in order, with all that is settled before it starts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from rivers.definitions.jobs import Config
from rivers.definitions.retries import RetryPolicy
from rivers.events import StepInfo
from rivers.planning.config import build_config, check_config
from rivers.planning.graph import Graph
from rivers.planning.step import Step


@dataclass(frozen=True)
class Plan:
    graph: Graph
    steps: Mapping[str, Step]
    """Upstream first. A multi asset's step has only its selected outputs."""
    configs: Mapping[str, Any]
    bases: Mapping[str, Step]
    """The steps as they were before partitions were told apart. `configs` has the same keys."""

    @property
    def public_names(self) -> list[str]:
        return [name for step in self.bases.values() if not step.parent for name in step.names]

    def levels(self) -> dict[str, int]:
        """For each step, the length of the longest chain of this run's steps that leads to it."""
        levels: dict[str, int] = {}
        made: dict[str, int] = {}
        for key, step in self.steps.items():
            levels[key] = max([made.get(name, -1) for name in step.after], default=-1) + 1
            made.update(dict.fromkeys(step.names, levels[key]))
        return levels


def make_plan(
    graph: Graph,
    outputs: Collection[str],
    config: Config | None = None,
    retry: RetryPolicy | None = None,
    *,
    with_references: bool = False,
) -> Plan:
    """An external asset with no `observe` is a step only `with_references`, for freshness."""
    check_config(graph.steps, config)
    chosen = set(outputs)
    # Naming any part of a graph asset selects all of it.
    owners = {graph.producer[name].owner for name in chosen}
    keys = [
        key
        for key, step in graph.steps.items()
        if step.owner in owners and (step.verb or step.problem or with_references)
    ]
    steps = {}
    for step in graph.ordered(keys):
        if step.role == "multi":
            step = step._replace(outputs=tuple(o for o in step.outputs if o.name in chosen))
        steps[step.key] = step._replace(retry=retry) if retry and not step.retry else step
    configs = {key: build_config(step, config) for key, step in steps.items()}
    return Plan(graph, steps, configs, steps)


def outline(graph: Graph, steps: Mapping[str, Step]) -> list[StepInfo]:
    """Steps as data, for history and views."""
    infos = []
    for key, step in steps.items():
        before = {name if step.action else graph.producer[name].key: None for name in step.after}
        if step.role == "graph":
            # It waits for every inner step, but a picture is clearer without the implied edges.
            inner = (graph.steps[key] for key in before if graph.steps[key].parent == step.key)
            for name in [name for part in inner for name in part.after]:
                before.pop(graph.producer[name].key, None)
        infos.append(
            StepInfo(
                key=key,
                kind=step.role,
                outputs=[output.name for output in step.outputs],
                after=[key for key in before if key in steps],
                parent=step.parent,
                kinds=list(step.definition.own.kinds),
                group=step.definition.own.group,
            )
        )
        if reads := [name for name in step.after if graph.producer[name].role == "multi"]:
            infos[-1]["reads"] = reads
    return infos
