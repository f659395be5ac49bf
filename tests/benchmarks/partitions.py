"""Ten years of hourly partitions: how long they take to validate, to check and to draw.

python tests/benchmarks/partitions.py
"""

import statistics
import tempfile
import time

import rivers as rs
from rivers_jupyter.render.grid import grid_html

HOURS = rs.PartitionsDefinition.hourly("2010-01-01", "2020-01-01")


@rs.Asset(partitions_def=HOURS, backfill_strategy=rs.BackfillStrategy.single_run())
def readings(ctx):
    return {str(key): 1 for key in ctx.partition.keys}


def median_seconds(action):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds):.3f} s"


def measure(storage, last):
    repo = rs.CodeRepository([readings], default_executor=rs.Executor.in_process())
    repo.resolve(storage)
    if last:
        repo.backfill(partition_range=rs.PartitionKeyRange.single(None, last), only_stale=True)
    states = repo.status()["readings"].partitions
    made = sum(state == "fresh" for state in states.values())
    assert len(states) == 87_648
    actions = (
        lambda: rs.CodeRepository([readings]).validate(),
        repo.status,
        lambda: grid_html({"readings": states}, is_live=True),
    )
    print(f"| {made:,} | {' | '.join(map(median_seconds, actions))} |", flush=True)


if __name__ == "__main__":
    print("| Partitions made | Validate | Status | Grid |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        storage = rs.Storage.embedded(folder)
        for last in (None, "2010-12-31T23:00", "2019-12-31T23:00"):
            measure(storage, last)
