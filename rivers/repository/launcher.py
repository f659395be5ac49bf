"""Turns a request into a run that is ready to start. Every way to run something comes here."""

import os
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

from rivers.definitions.executors import Executor
from rivers.definitions.retries import RetryPolicy
from rivers.engine.legs import Backfilling
from rivers.engine.options import RunOptions
from rivers.engine.run import Run
from rivers.exceptions import ExecutionError, PartitionValidationError
from rivers.fingerprints.secrets import blanked, secrets_in
from rivers.history.records import RunFacts, key_json
from rivers.history.storage import Storage
from rivers.partitions.mappings import PartitionMapping
from rivers.partitions.strategies import BackfillStrategy
from rivers.planning.action_plan import plan_action, targets_of
from rivers.planning.expansion import Asked, Keyring, expand
from rivers.planning.graph import Graph
from rivers.planning.plan import Plan, make_plan
from rivers.reasons import CURRENT
from rivers.repository.arguments import checked_tags, priority_of
from rivers.repository.asking import asked_of_action, asked_of_assets, having, keys_of
from rivers.repository.orders import Order
from rivers.repository.resources import Resources
from rivers.repository.status import Check

MOST_UNASKED = 1000
"""The partitions of one asset that a run takes on when it was given no key."""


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
                f"There is no run {order.run_id!r} on this storage to resume. "
                "Give the id of one as run_id_override."
            )
        order, keyring = self.narrowed(order)
        plan, asked = self.plan(order, keyring)
        keys, secrets = _all_keys(asked), secrets_of(plan)
        if order.partitions is not None and not (keys or order.backfill_width):
            raise ExecutionError("That names no partition. Give one key or more.")
        is_batch = not (order.backfill_width or order.only_stale) and len(keys) > 1
        options = RunOptions(
            order.executor or self.executor,
            facts_of(order, asked, keyring, secrets),
            stop_on_failure=order.stop_on_failure,
            beginning="queued" if order.is_queued else "resumed" if order.resume else "new",
            wish=order.wish(graph, asked),
            is_background=order.is_background,
            pool_limits=self.pool_limits,
            lease=self.held.lease,
            secrets=secrets,
            strategy=BackfillStrategy.single_run() if is_batch else order.strategy,
            backfill=Backfilling(keys, order.backfill_width, _request(order))
            if order.backfill_width
            else None,
        )
        return Run(plan, options, self.storage.store)

    def narrowed(self, order: Order) -> tuple[Order, Keyring]:
        """A backfill or an action that names no assets is for all that it can be for."""
        has_keys = order.backfill_width is not None or order.partitions is not None
        named, keyring = order.named, Keyring(self.graph, self.storage.store.dynamic_keys)
        if order.action:
            named = targets_of(self.graph, order.action, named)
        if (
            order.named is None
            and has_keys
            and (order.action or order.backfill_width or order.only_stale)
        ):
            made = (n for n in self.graph.public if self.graph.producer[n].role != "external")
            named, wanted = having(named or list(made), order.partitions, keyring)
            order = replace(order, partitions=wanted)
        return order if named is order.named else replace(order, named=named), keyring

    def plan(self, order: Order, keyring: Keyring) -> tuple[Plan, Asked]:
        graph, wanted, is_backfill = self.graph, order.partitions, bool(order.backfill_width)
        if order.action:
            targets, recorded = order.named or (), self.storage.store.recorded_keys
            asked = asked_of_action(
                graph, order.action, targets, wanted, keyring, recorded, is_backfill=is_backfill
            )
            plan = plan_action(graph, order.action, asked, order.config)
        else:
            retry = graph.wiring.retry("The run", order.retry or self.retry)
            outputs = order.outputs(graph)
            plan = make_plan(graph, outputs, order.config, retry, with_references=order.only_stale)
            named = [
                name
                for name in (graph.public if order.named is None else order.named)
                if name in outputs
            ]
            needs_key = not (order.only_stale or is_backfill)
            asked = asked_of_assets(named, wanted, keyring, needs_key=needs_key)
            if is_backfill and not asked:
                raise ExecutionError("Nothing in the selection has partitions. Run it instead.")
            if wanted is None and order.only_stale and not is_backfill:
                self._refuse_too_many(plan, order, asked, keyring)
            plan = expand(plan, asked, keyring, with_upstream=order.include_upstream)
        for name in asked if order.strategy else ():
            try:
                order.strategy.check(keyring[name])  # type: ignore[union-attr,arg-type]
            except PartitionValidationError as problem:
                raise PartitionValidationError(f"{name}: {problem}") from None
        return plan, asked

    def _refuse_too_many(self, plan: Plan, order: Order, asked: Asked, keyring: Keyring) -> None:
        wholly_read = (
            name
            for step in plan.steps.values()
            for name, mapping in step.mappings.items()
            if order.include_upstream and mapping == PartitionMapping.all_partitions()
        )
        counts = {name: len(keys_of(name, None, keyring)) for name in (*asked, *wholly_read)}
        if doubtful := [
            name
            for name, count in counts.items()
            if count > MOST_UNASKED and not (order.force and name in asked)
        ]:
            check = Check(self.graph, self.storage.store, doubtful, order.config)
            for name in doubtful:
                counts[name] = sum(state not in CURRENT for state in check.states(name).values())
        for name, count in counts.items():
            if count > MOST_UNASKED:
                raise ExecutionError(
                    f"{name} has {count:,} partitions to run, and a run with no key takes on up to "
                    f"{MOST_UNASKED:,}. Give a range, as in `rivers backfill {name} --from KEY "
                    "--to KEY`, or leave the range out there to run them all."
                )


def _all_keys(asked: Asked) -> list[str]:
    return list(dict.fromkeys(key for own in asked.values() for key in own if key))


def secrets_of(plan: Plan) -> frozenset[str]:
    graph = plan.graph
    handlers = {id(output.io_handler): output.io_handler for output in graph.outputs.values()}
    configs = {
        f"config of {key}": config for key, config in plan.configs.items() if config is not None
    }
    return secrets_in([*graph.wiring.resources.values(), *handlers.values()], configs)


def facts_of(order: Order, asked: Asked, keyring: Keyring, secrets: frozenset[str]) -> RunFacts:
    tags = [(key, blanked(value, secrets)) for key, value in checked_tags(order.tags)]
    is_backfill = bool(order.backfill_width)
    name = next(iter(asked), "")
    is_for_keys = order.partitions is not None and not is_backfill and any(asked.get(name, ()))
    is_for_keys = is_for_keys and all(own == asked[name] for own in asked.values())
    return RunFacts(
        str(order.run_id or os.urandom(8).hex()),
        order.job,
        tags,
        order.action,
        key_json(keyring[name], list(asked[name])) if is_for_keys else None,
        priority_of(tags, is_backfill=is_backfill),
        order.launched_by,
    )


def _request(order: Order) -> dict[str, object]:
    kept = "include_upstream", "only_stale", "force", "stop_on_failure", "backfill_width"
    return {name: getattr(order, name) for name in kept} | {
        "named": list(order.named or ()),
        "strategy": order.strategy and astuple(order.strategy),
        "had_config": bool(order.config),
    }
