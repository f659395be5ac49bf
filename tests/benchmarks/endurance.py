"""Checks that take too long for the test suite.

python tests/benchmarks/endurance.py [kills] [soak] [growth] [history]
"""

import sqlite3
import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.chaos import wreak
from support.kernel import PREAMBLE, Kernel

import rivers as rs

SOAK = """
import gc, psutil, threading

class Source(rs.Asset):
    @classmethod
    def materialize(cls):
        print("version", VERSION)
        return [VERSION] * 20_000

total = rs.Asset(lambda source: sum(source), name="total")

def usage():
    gc.collect()
    me = psutil.Process()
    family = me.children(recursive=True)
    megabytes = [sum(p.memory_info().rss for p in group) // 10**6 for group in ([me], family)]
    return *megabytes, me.num_threads(), me.num_fds(), len(family)
"""


def kills(folder):
    print("200 kills, and after each the store was whole:", dict(wreak(folder / "store", 200, 0)))


def soak(folder):
    kernel = Kernel(folder)
    kernel.run(PREAMBLE + SOAK)
    print("| Runs | Kernel MB | Workers MB | Threads | Descriptors | Children |")
    for version in range(1, 1001):
        kernel.run(f"VERSION = {version}\n%rivers run")
        if version in (10, 250, 500, 750, 1000):
            print("|", " | ".join(map(str, (version, *kernel.value("usage()")))), "|", flush=True)
    kernel.close()


def _chain(size):
    verbs = (eval(f"lambda s{step}: s{step} + 1") for step in range(size - 1))
    return [
        rs.Asset(lambda: 0, name="s0"),
        *(rs.Asset(v, name=f"s{n}") for n, v in enumerate(verbs, 1)),
    ]


def _fan_out(size):
    items, double = rs.Task(lambda: range(size), "items"), rs.Task(lambda n: 2 * n, "double")
    return [rs.Asset.from_graph(lambda: items().map(double).collect(), name="fan")]


def _seconds(assets, executor, folder):
    storage, start = rs.Storage.embedded(tempfile.mkdtemp(dir=folder)), time.perf_counter()
    repo = rs.CodeRepository(assets, default_executor=executor)
    repo.resolve(storage)
    assert repo.materialize().success
    return time.perf_counter() - start


def growth(folder):
    print("| Shape | Executor | 1,000 | 10,000 | Growth |")
    for shape in (_chain, _fan_out):
        for executor in (rs.Executor.in_process(), rs.Executor.parallel(2)):
            small, large = (
                statistics.median(_seconds(shape(size), executor, folder) for _ in range(3))
                for size in (1000, 10_000)
            )
            names = f"{shape.__name__[1:]} | {type(executor).__name__}"
            print(f"| {names} | {small:.2f} s | {large:.2f} s | {large / small:.1f}× |", flush=True)


def _copy_first_run(file, copies):
    """Its rows, under new numbers. Really running that often would take many minutes."""
    with sqlite3.connect(file) as connection:
        (last,) = connection.execute("SELECT max(number) FROM runs").fetchone()
        numbers = f"WITH n(n) AS (SELECT {last + 1} UNION ALL SELECT n + 1 FROM n LIMIT {copies})"
        for table, key in (
            ("runs", "number"),
            ("events", "run"),
            ("outputs", "run"),
            ("results", "run"),
        ):
            new = {key: "n", "id": "'copy' || n" if table == "runs" else "NULL"}
            columns = (row[1] for row in connection.execute(f"PRAGMA table_info({table})"))
            values = ", ".join(new.get(column, column) for column in columns)
            connection.execute(
                f"{numbers} INSERT INTO {table} SELECT {values} FROM n, {table} WHERE {key} = 1"
            )


def history(folder):
    repo = rs.CodeRepository(_chain(3), default_executor=rs.Executor.in_process())
    repo.resolve(rs.Storage.embedded(folder))
    repo.materialize()
    print("| Past runs | A run | Status | The last 100 runs |")
    for copies, total in ((100, 100), (99_900, 100_000)):
        _copy_first_run(folder / "history.sqlite", copies)
        works = repo.materialize, repo.status, repo.storage.get_runs
        medians = (statistics.median(timeit.repeat(work, number=1, repeat=15)) for work in works)
        print(f"| {total:,} | {' | '.join(f'{1000 * each:.1f} ms' for each in medians)} |")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (kills, soak, growth, history)}
    for name in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory() as scratch:
            checks[name](Path(scratch))
