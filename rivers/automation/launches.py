"""Between requests, the plain data that the queue keeps, and the orders that runs start from."""

import os
from dataclasses import astuple, replace
from typing import Any

from rivers.definitions.requests import BackfillRequest, RunRequest
from rivers.definitions.triggers import Trigger
from rivers.exceptions import ExecutionError
from rivers.history.agenda import Launch, Waiting
from rivers.partitions.strategies import BackfillStrategy
from rivers.repository.arguments import checked_tags
from rivers.repository.asking import ByAsset
from rivers.repository.backfills import backfill_order
from rivers.repository.jobs import job_order
from rivers.repository.launcher import facts_of, secrets_of
from rivers.repository.orders import Order
from rivers.repository.repository import CodeRepository
from rivers.repository.ticks import job_named

_KEPT = "job", "action", "only_stale", "stop_on_failure", "backfill_width", "trusts_observations"


def launch_for(repo: CodeRepository, order: Order, run_key: str | None = None) -> Launch | None:
    """Whatever the run would refuse is refused now, while the tick can still say so.

    None for an empty list of keys. The queue would take that for a request with no key, and so
    for the whole asset.
    """
    order, keyring = repo.launcher.narrowed(replace(order, run_id=os.urandom(8).hex()))
    plan, asked = repo.launcher.plan(order, keyring)
    if asked and not any(asked.values()):
        return None
    request: dict[str, Any] = {name: getattr(order, name) for name in _KEPT} | {
        "named": list(order.named or ()),
        "force": sorted(order.force) if isinstance(order.force, frozenset) else order.force,
        "keys": {name: list(keys) for name, keys in asked.items() if any(keys)},
        "strategy": order.strategy and astuple(order.strategy),
    }
    facts = facts_of(order, asked, keyring, secrets_of(plan))
    return Launch(facts, plan.public_names, request, run_key)


def order_for(
    repo: CodeRepository, trigger: Trigger, request: RunRequest | BackfillRequest
) -> Order:
    job_name = getattr(request, "job_name", None) or trigger.job_name
    selection = getattr(request, "selection", None)
    if job_name and selection is None:
        order = job_order(repo.graph, job_named(trigger, job_name, repo.jobs))
    elif selection is None and trigger.asset_selection is None:
        raise trigger.refusal(
            f"{trigger.name}: its request names nothing to run. Give it, or the sensor, a job_name."
        )
    else:
        order = Order(
            repo.outputs_in(trigger.asset_selection or () if selection is None else selection)
        )
    if isinstance(request, BackfillRequest):
        how = request.strategy, request.failure_policy, request.max_concurrency
        order = backfill_order(
            list(order.named or ()),
            request.partition_keys,
            request.partition_range,
            *how,
            only_stale=request.only_stale,
            job=order.job,
            action=order.action,
        )
    else:
        order = replace(order, partitions=request.partition_key, stop_on_failure=False)
    tags = dict([*checked_tags(trigger.tags), *checked_tags(request.tags)])
    return replace(order, tags=tags, launched_by=f"{trigger.kind}:{trigger.name}")


def order_from(repo: CodeRepository, queued: Waiting) -> Order:
    """With the code, and the job's executor and retries, as they are when its turn comes."""
    request = dict(queued.request or {})
    keys, strategy, force = (request.pop(name) for name in ("keys", "strategy", "force"))
    job = repo.get_job(request["job"]) if request["job"] else None
    if job and job.action != request["action"]:
        raise ExecutionError(f"The job {job.name} has had its action changed since. Ask again.")
    request["named"] = repo.outputs_in(request["named"])
    return Order(
        **request,
        partitions=ByAsset(keys) if keys else None,
        strategy=strategy and BackfillStrategy.from_parts(strategy),
        force=frozenset(force) if isinstance(force, list) else force,
        executor=job.executor if job else None,
        retry=job.retry if job else None,
        tags=queued.tags,
        run_id=queued.id,
        launched_by=queued.launched_by,
        is_background=True,
        is_queued=True,
    )
