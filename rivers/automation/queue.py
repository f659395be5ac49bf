"""Which of the queued runs may start."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rivers.definitions.requests import RunQueueConfig
from rivers.history.agenda import Waiting


def _counted_under(
    run: Waiting, config: RunQueueConfig
) -> Iterator[tuple[tuple[object, ...], int]]:
    yield (), config.max_concurrent_runs
    tags = dict(run.tags)
    for index, limit in enumerate(config.tag_concurrency_limits):
        if limit.key in tags and limit.value in (None, tags[limit.key]):
            yield (index, tags[limit.key] if limit.per_unique_value else None), limit.limit


def startable(unfinished: Sequence[Waiting], config: RunQueueConfig) -> Iterator[Waiting]:
    """In the queue's order. A run that a tag holds back does not hold up those behind it."""
    going: Counter[tuple[object, ...]] = Counter()
    for run in unfinished:
        limits = dict(_counted_under(run, config))
        is_going = run.status == "Running"
        if is_going or all(going[name] < limit for name, limit in limits.items()):
            going.update(limits.keys())
            if not is_going:
                yield run
