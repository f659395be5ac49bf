"""The work that every tool is given: steps `s0`, `s1`, ..., whose code is new in each round."""

import datetime
import linecache
from collections.abc import Callable
from typing import NamedTuple

DAYS = [datetime.date(2023, 1, 1) + datetime.timedelta(n) for n in range(365)]
SLEEPS = [0.6, 0.02, 0.02, 0.02]


class Step(NamedTuple):
    parents: list[int]
    expression: str


class Workload(NamedTuple):
    title: str
    peers: list[str]
    """The first is the one to beat."""
    steps: Callable[[int], list[Step]]
    answer: Callable[[int], object]
    """What the last step gives in a round."""
    workers: int = 0


def tree(size, added):
    parents = [(step - 1) // 2 for step in range(1, size)]
    return [Step([], f"{added}"), *(Step([up], f"s{up} + {added}") for up in parents)]


def chain(size, added_last):
    added = [1] * (size - 1) + [added_last]
    return [Step([], "1"), *(Step([n - 1], f"s{n - 1} + {added[n]}") for n in range(1, size))]


def array(number):
    readers = [Step([0], f"float(s0.sum()) + {n}") for n in range(1, 7)]
    total = Step([1, 2, 3, 4, 5, 6], "s1 + s2 + s3 + s4 + s5 + s6")
    return [Step([], f"np.full(50_000_000, {number}.0)"), *readers, total]


def sleeps(number):
    """One chain is slow at its start, and the other at its end."""
    steps = []
    for seconds in (SLEEPS, SLEEPS[::-1]):
        steps.append(Step([], f"time.sleep({seconds[0]}) or {number}"))
        for pause in seconds[1:]:
            last = len(steps) - 1
            steps.append(Step([last], f"time.sleep({pause}) or s{last} + 1"))
    return steps


WORKLOADS = {
    "tiny": Workload(
        "1,000 tiny steps, in process",
        ["rust", "dagster", "hamilton", "calls"],
        lambda number: tree(1000, number),
        lambda number: 10 * number,
    ),
    "workers": Workload(
        "400 tiny cell-defined steps, 2 warm workers",
        ["dask", "rust", "loky"],
        lambda number: tree(400, number),
        lambda number: 9 * number,
        workers=2,
    ),
    "edit": Workload(
        "Edit the last of 500 steps, rebuild, update",
        ["cached hamilton", "rust", "hamilton"],
        lambda number: chain(500, number),
        lambda number: 499 + number,
    ),
    "array": Workload(
        "A 400 MB array read by six parallel steps",
        ["rust", "dask"],
        array,
        lambda number: 300_000_000 * number + 21,
        workers=2,
    ),
    "sleeps": Workload(
        f"Two uneven chains of sleeps, {sum(SLEEPS):.2f} s each",
        ["dask", "rust"],
        sleeps,
        lambda number: number + 3,
        workers=2,
    ),
    "backfill": Workload(
        "Backfill 365 days of two steps, in process",
        ["rust"],
        lambda number: [
            Step([], f"int(context.partition_key[-2:]) + {number}"),
            Step([0], "s0 * 2"),
        ],
        lambda number: (31 + number) * 2,
    ),
}


def source_of(steps, as_classes, first=0):
    parts = []
    for number, (parents, expression) in enumerate(steps[first:], first):
        context = ["context: rs.AssetExecutionContext"] if "context" in expression else []
        parameters = ", ".join([*context, *(f"s{parent}: object" for parent in parents)])
        if as_classes:
            verb = f"    @classmethod\n    def materialize(cls, {parameters}) -> object:\n"
            parts.append(f"class S{number}(rs.Asset):\n{verb}        return {expression}\n")
        else:
            parts.append(f"def s{number}({parameters}) -> object:\n    return {expression}\n")
    return "".join(parts)


def run_cell(source, namespace):
    filename = f"/cells/{len(linecache.cache)}.py"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), namespace)
