"""From the arguments of `backfill` to an order."""

from collections.abc import Sequence
from typing import Any

from rivers.exceptions import ConfigurationError
from rivers.history.backfills import BackfillRecord
from rivers.partitions.keys import KeyLike, PartitionKeyRange
from rivers.partitions.strategies import BackfillStrategy
from rivers.repository.asking import AnyOf
from rivers.repository.launcher import Order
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
    problems = {
        "Give partition_keys or partition_range, not both.": partition_keys is not None
        and partition_range is not None,
        "Give partition_range as in rs.PartitionKeyRange.single(first, last).": not isinstance(
            partition_range, PartitionKeyRange | None
        ),
        "Give strategy as in rs.BackfillStrategy.single_run().": not isinstance(
            strategy, BackfillStrategy | None
        ),
        f"{failure_policy!r} is no failure_policy. {suggest(str(failure_policy), _POLICIES)}": (
            failure_policy not in _POLICIES
        ),
        f"max_concurrency is {max_concurrency!r}. Give a whole number, 1 or more.": not (
            isinstance(max_concurrency, int) and max_concurrency >= 1
        ),
        "An action runs whether or not its asset is stale. Leave only_stale out.": bool(
            rest.get("action") and rest.get("only_stale")
        ),
    }
    for problem in filter(problems.get, problems):
        raise ConfigurationError(problem)
    return Order(
        named,
        partitions=partition_range if partition_keys is None else partition_keys,
        strategy=strategy,
        stop_on_failure=failure_policy == "stop_on_failure",
        backfill_width=max_concurrency,
        **rest,
    )


def order_again(record: BackfillRecord) -> Order:
    """For the keys that it ran. Its config is not in history, since that may hold secrets."""
    request = dict(record.request)
    del request["had_config"]
    if strategy := request["strategy"]:
        request["strategy"] = BackfillStrategy.from_parts(strategy)
    keys = [str(key) for key in record.partition_keys]
    return Order(**request, partitions=AnyOf(keys), tags=record.tags, action=record.action)
