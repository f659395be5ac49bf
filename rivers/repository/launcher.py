"""Turns a request into a run that is ready to start. Every way to run something comes here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from rivers.definitions.executors import Executor
from rivers.definitions.jobs import Config, Tags
from rivers.definitions.retries import RetryPolicy
from rivers.engine.options import RunOptions
from rivers.engine.run import Run
from rivers.engine.survey import Wish
from rivers.exceptions import ExecutionError
from rivers.fingerprints.secrets import secrets_in
from rivers.history.storage import Storage
from rivers.planning.graph import Graph
from rivers.planning.plan import make_plan
from rivers.repository.arguments import checked_tags
from rivers.repository.resources import Resources


@dataclass(frozen=True)
class Order:
    named: Collection[str] | None
    """Outputs, or None for all."""
    include_upstream: bool = False
    only_stale: bool = False
    force: bool = False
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

    def wish(self, graph: Graph) -> Wish | None:
        named = graph.public if self.named is None else self.named
        owners = frozenset(graph.producer[name].owner for name in named)
        return Wish(owners, self.force) if self.only_stale else None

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


@dataclass(frozen=True)
class Launcher:
    graph: Graph
    storage: Storage
    held: Resources
    executor: Executor
    retry: RetryPolicy | str | None
    pool_limits: Mapping[str, int]

    def prepare(self, order: Order) -> Run:
        graph = self.graph
        if order.resume and not (order.run_id and self.storage.get_run(order.run_id)):
            raise ExecutionError(
                "resume=True needs the id of an earlier run on this storage, as run_id_override."
            )
        retry = graph.wiring.retry("The run", order.retry or self.retry)
        plan = make_plan(
            graph, order.outputs(graph), order.config, retry, with_references=order.only_stale
        )
        handlers = {id(output.io_handler): output.io_handler for output in graph.outputs.values()}
        holders = (*graph.wiring.resources.values(), *handlers.values(), *plan.configs.values())
        identity: dict[str, Any] = {"run_id": str(order.run_id)} if order.run_id else {}
        options = RunOptions(
            order.executor or self.executor,
            job=order.job,
            tags=checked_tags(order.tags),
            stop_on_failure=order.stop_on_failure,
            resume=order.resume,
            wish=order.wish(graph),
            is_background=order.is_background,
            pool_limits=self.pool_limits,
            lease=self.held.lease,
            secrets=secrets_in(holder for holder in holders if holder is not None),
            **identity,
        )
        return Run(plan, options, self.storage.store)
