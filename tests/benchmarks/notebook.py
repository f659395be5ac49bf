"""What a user waits for in a real kernel, from sending a cell to its last output.

python tests/benchmarks/notebook.py
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.graphs import GROUPS
from support.kernel import PREAMBLE, Kernel
from workloads import source_of, tree

ARRAY = """
import numpy as np
big = rs.Asset(lambda: np.ones(50_000_000), name="big")
readers = [rs.Asset(lambda big: big.sum(), name=f"reader{n}") for n in range(6)]
%rivers register readers
"""
UNSEEN = """
from rivers.repository.launcher import Order
_order = Order(None, include_upstream=True, only_stale=True, force=True)
assert rivers_jupyter.workspace().repo.prepare(_order).execute(lambda event: None)[0].success
"""
SLEEPER = (
    "import time\nsleeper = rs.Asset(lambda: print('asleep') or time.sleep(600), name='sleeper')"
)


def median_seconds(kernel, source, rounds=7):
    seconds = []
    for number in range(rounds + 1):
        start = time.perf_counter()
        kernel.run(source.replace("ROUND", str(number + 2)))
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def alternating(kernel, *sources, rounds=11):
    """Taking turns, so that both meet the same noise."""
    turns = [[median_seconds(kernel, source, 1) for source in sources] for _ in range(rounds)]
    return map(statistics.median, zip(*turns, strict=True))


def interrupt_seconds(kernel):
    cell = kernel.start("%rivers run sleeper")
    kernel.until(lambda: "asleep" in cell.live_text)
    start = time.perf_counter()
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: cell.is_done)
    return time.perf_counter() - start


def measure(kernel):
    yield "An unrelated cell, without the extension", median_seconds(kernel, "x = ROUND", 50)
    kernel.run(PREAMBLE + "\n" + source_of(tree(500, 1), True) + "%rivers run")
    yield "An unrelated cell, with 500 assets", median_seconds(kernel, "x = ROUND", 50)
    yield "`%rivers run`, 500 assets up to date", median_seconds(kernel, "%rivers run")
    seen, unseen = alternating(kernel, "%rivers run --force", UNSEEN)
    yield "`%rivers run --force`, 500 assets", seen
    yield "The same run with no view", unseen
    yield "`%rivers status`, 500 assets", median_seconds(kernel, "%rivers status")
    yield "`%rivers`, 500 assets", median_seconds(kernel, "%rivers")
    yield "An unrelated cell, with the workbench open", median_seconds(kernel, "x = ROUND", 50)
    yield "`%rivers run`, up to date, with it open", median_seconds(kernel, "%rivers run")
    kernel.run(GROUPS)
    # Another selection each time, so that no layout is reused.
    opening = "%rivers workbench g*_a[!ROUND] g*_a[12][0-9]"
    yield "The workbench on 500 assets in 20 groups", median_seconds(kernel, opening)
    kernel.run(ARRAY)
    yield "A 400 MB array read by six steps", median_seconds(kernel, "%rivers run big+ --force", 3)
    kernel.run(SLEEPER)
    yield "An interrupt", statistics.median(interrupt_seconds(kernel) for _ in range(3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        kernel = Kernel(folder)
        try:
            for title, seconds in measure(kernel):
                print(f"| {title} | {seconds * 1000:,.0f} ms |", flush=True)
        finally:
            kernel.close()
