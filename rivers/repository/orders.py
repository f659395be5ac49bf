"""What a run is asked to do, in the one form that every way of asking comes to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypedDict

from rivers.definitions.executors import Executor
from rivers.definitions.jobs import Config, Tags
from rivers.definitions.retries import RetryPolicy
from rivers.engine.survey import Wish
from rivers.partitions.keys import KeyLike
from rivers.partitions.strategies import BackfillStrategy
from rivers.planning.expansion import Asked
from rivers.planning.graph import Graph
from rivers.repository.asking import Wanted
from rivers.spelling import suggest


@dataclass(frozen=True)
class Order:
    named: Collection[str] | None
    """Outputs, or None for all."""
    include_upstream: bool = False
    only_stale: bool = False
    force: bool | frozenset[str] = False
    """With `only_stale`: run what is named anyway."""
    stop_on_failure: bool = True
    config: Config | None = None
    tags: Tags | None = None
    retry: RetryPolicy | str | None = None
    executor: Executor | None = None
    job: str | None = None
    run_id: str | None = None
    resume: bool = False
    is_background: bool = False
    partitions: Wanted | None = None
    action: str | None = None
    strategy: BackfillStrategy | None = None
    backfill_width: int | None = None
    """Set for a backfill: how many of its runs may go at once."""
    launched_by: str = "manual"
    is_queued: bool = False
    trusts_observations: bool = False

    def wish(self, graph: Graph, asked: Asked) -> Wish | None:
        if not self.only_stale:
            return None
        named = graph.public if self.named is None else self.named
        keys: dict[str, set[str]] = {}
        for name, own in asked.items():
            keys.setdefault(graph.producer[name].owner, set()).update(own)
        return Wish(
            frozenset(graph.producer[name].owner for name in named),
            self.force,
            keys,
            self.trusts_observations,
        )

    def outputs(self, graph: Graph) -> set[str]:
        named = graph.public if self.named is None else self.named
        outputs = graph.upstream(named) if self.include_upstream else set(named)
        externals = {step.key for step in graph.steps.values() if step.role == "external"}
        if not self.only_stale:
            # An external asset is a reference, and is observed only when it is asked for.
            return outputs - externals.difference(self.named or ())
        # Whether a step is stale depends on the external assets that it reads, as they are now.
        owners = {graph.producer[name].owner for name in outputs}
        steps = (step for step in graph.steps.values() if step.owner in owners)
        return outputs | {name for step in steps for name in step.after if name in externals}


class RunKeywords(TypedDict, total=False):
    """They may also be given by position, in this order."""

    tags: Tags | None
    raise_on_error: bool
    config: Config | None
    run_id_override: str | None
    include_upstream: bool
    resume: bool
    retry: RetryPolicy | str | None
    only_stale: bool


def order_of_run(
    named: Collection[str] | None,
    partition_key: KeyLike | None,
    tags: Tags | None = None,
    raise_on_error: bool = True,
    config: Config | None = None,
    run_id_override: str | None = None,
    include_upstream: bool = False,
    resume: bool = False,
    retry: RetryPolicy | str | None = None,
    only_stale: bool = False,
    **unknown: object,
) -> Order:
    for keyword in unknown:
        known = ("selection", "partition_key", *RunKeywords.__annotations__)
        raise TypeError(f"A run takes no {keyword!r}. {suggest(keyword, known)}")
    return Order(
        named,
        include_upstream,
        only_stale,
        stop_on_failure=raise_on_error,
        config=config,
        tags=tags,
        retry=retry,
        run_id=run_id_override,
        resume=resume,
        partitions=partition_key,
    )
