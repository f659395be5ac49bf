"""From the arguments of `backfill` to an order, and from its run to a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rivers.definitions.compute import check_limit
from rivers.definitions.jobs import Config
from rivers.engine.run import Run
from rivers.engine.stream import watchers
from rivers.exceptions import ConfigurationError
from rivers.history.backfills import BackfillRecord, BackfillResult, read_backfill
from rivers.history.storage import Storage
from rivers.partitions.keys import KeyLike, PartitionKeyRange
from rivers.partitions.strategies import BackfillStrategy
from rivers.repository.asking import AnyOf
from rivers.repository.handle import RunHandle
from rivers.repository.orders import Order
from rivers.spelling import suggest

_POLICIES = ("continue", "stop_on_failure")


def backfill_order(
    named: Sequence[str] | None,
    partition_keys: Sequence[KeyLike] | KeyLike | None,
    partition_range: PartitionKeyRange | None,
    strategy: BackfillStrategy | None,
    failure_policy: str,
    max_concurrency: int,
    **rest: Any,
) -> Order:
    if partition_keys is not None and partition_range is not None:
        raise ConfigurationError("Give partition_keys or partition_range, not both.")
    if not isinstance(partition_range, PartitionKeyRange | None):
        raise ConfigurationError(
            "Give partition_range as in rs.PartitionKeyRange.single(first, last)."
        )
    if not isinstance(strategy, BackfillStrategy | None):
        raise ConfigurationError("Give strategy as in rs.BackfillStrategy.single_run().")
    if failure_policy not in _POLICIES:
        raise ConfigurationError(
            f"{failure_policy!r} is no failure_policy. {suggest(str(failure_policy), _POLICIES)}"
        )
    check_limit("max_concurrency", max_concurrency)
    if rest.get("action") and rest.get("only_stale"):
        raise ConfigurationError(
            "An action runs whether or not its asset is stale. Leave only_stale out."
        )
    return Order(
        named,
        partitions=partition_range if partition_keys is None else partition_keys,
        strategy=strategy,
        stop_on_failure=failure_policy == "stop_on_failure",
        backfill_width=max_concurrency,
        **rest,
    )


def order_again(record: BackfillRecord, config: Config | None) -> Order:
    """For the keys that it ran. Its config is not in history, since that may hold secrets."""
    request = dict(record.request)
    if request.pop("had_config") and config is None:
        raise ConfigurationError(
            "That backfill had a config, which history does not keep. Give it again as config=."
        )
    if strategy := request["strategy"]:
        request["strategy"] = BackfillStrategy.from_parts(strategy)
    keys = [str(key) for key in record.partition_keys]
    return Order(
        **request, partitions=AnyOf(keys), config=config, tags=record.tags, action=record.action
    )


def only_planned(run: Run, storage: Storage) -> BackfillResult:
    planned = BackfillResult.of(read_backfill(storage.store, run.id))
    run.withdraw()
    return replace(planned, backfill_id="", status="dry_run", run_ids=[])


def carried_out(run: Run, storage: Storage, *, in_background: bool) -> BackfillResult:
    if in_background:
        RunHandle(run, watchers[-1](storage), raise_on_error=False)
    else:
        with watchers[-1](storage) as listener:
            run.execute(listener)
    return BackfillResult.of(read_backfill(storage.store, run.id))
