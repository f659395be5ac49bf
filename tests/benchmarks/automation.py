"""What one evaluation of conditions costs, and what an idle daemon does.

python tests/benchmarks/automation.py
"""

import statistics
import tempfile
import time
from pathlib import Path

from workloads import run_cell, source_of, tree

import rivers as rs

IDLE_SECONDS = 60


def eager_repo(count):
    eager = "    automation_condition = rs.AutomationCondition.eager()\n    @classmethod"
    run_cell(source_of(tree(count, 1), True).replace("    @classmethod", eager), globals())
    assets = [globals()[f"S{n}"] for n in range(count)]
    sensor = rs.Sensor(None, "idle", lambda: None, "5s", rs.SensorStatus.Running, assets[:1])
    return rs.CodeRepository(assets, sensors=[sensor], default_executor=rs.Executor.in_process())


def evaluation_seconds(repo):
    now, seconds = [time.time()], []
    daemon = rs.AutomationDaemon(repo, clock=lambda: now[0])
    for _ in range(8):
        now[0] += 30
        start = time.perf_counter()
        daemon.poll()
        seconds.append(time.perf_counter() - start)
    daemon.stop()
    assert len(daemon.explanations) == len(repo.assets) and len(repo.storage.get_runs()) == 1
    return seconds[0], statistics.median(seconds[1:])


def idle_cost(repo):
    def rows():
        return repo.storage.store.database.rows("SELECT count(*) FROM ticks")[0][0]

    daemon, before = rs.AutomationDaemon(repo), rows()
    daemon.start()
    time.sleep(2)
    start = time.process_time()
    time.sleep(IDLE_SECONDS)
    share = (time.process_time() - start) / IDLE_SECONDS
    daemon.stop()
    return share, rows() - before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        repo = eager_repo(1000)
        repo.resolve(rs.Storage.embedded(Path(folder, "store")))
        repo.materialize()
        first, later = evaluation_seconds(repo)
        print(
            f"| One evaluation of 1,000 eager assets | {later:.3f} s, and {first:.3f} s the first time |"
        )
        share, grown = idle_cost(repo)
        print(
            f"| An idle daemon with those and a sensor | {share:.2%} of a core, and {grown} new rows |"
        )
