"""Times one workload with one tool, and prints the seconds of each round as JSON.

    python tools.py WORKLOAD TOOL ROUNDS

Every round has new code, defined in `__main__` as a cell's would be, and checks its result. The
clock covers building the pipeline and running it, but not opening storage or starting workers.
"""

import datetime
import json
import linecache
import sys
import tempfile
import time
import types
from concurrent.futures import FIRST_COMPLETED, wait

from workloads import DAYS, WORKLOADS, run_cell, source_of


class Calls:
    """Plain function calls, which are the floor."""

    as_classes = False

    def __init__(self, name, folder):
        self.name, self.folder, self.workers = name, folder, WORKLOADS[name].workers
        self.names = globals()
        self.open()

    def open(self):
        pass

    def define(self, steps, number):
        """For the edit, each round after the first runs only the last step's cell again."""
        first = len(steps) - 1 if self.name == "edit" and number > 1 else 0
        source = source_of(steps, self.as_classes, first)
        if "np." in source:
            source = "import numpy as np\n" + source
        run_cell(source, self.names)

    def run(self, steps):
        values = []
        for n, step in enumerate(steps):
            values.append(self.names[f"s{n}"](*(values[parent] for parent in step.parents)))
        return values[-1]


class Loky(Calls):
    """The floor for workers. Each step has one parent at most."""

    def open(self):
        import loky

        self.pool = loky.get_reusable_executor(self.workers)

    def run(self, steps):
        children, values = {}, {}
        for n, step in enumerate(steps[1:], 1):
            children.setdefault(step.parents[0], []).append(n)
        running = {self.pool.submit(self.names["s0"]): 0}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                n = running.pop(future)
                values[n] = future.result()
                for child in children.get(n, ()):
                    running[self.pool.submit(self.names[f"s{child}"], values[n])] = child
        return values[len(steps) - 1]


class Rivers(Calls):
    as_classes = True

    def open(self):
        import rivers

        self.rs = self.names["rs"] = rivers
        self.storage = rivers.Storage.embedded(self.folder)

    def asset(self, n, partitions):
        asset = self.names[f"S{n}"]
        if partitions:
            asset.partitions_def = partitions
        return asset

    def update(self, repo, size):
        assert len(repo.materialize(only_stale=True).materialized_assets) in (1, size)

    def run(self, steps):
        rs, last = self.rs, f"s{len(steps) - 1}"
        year = datetime.datetime(2023, 1, 1), datetime.datetime(2024, 1, 1)
        days = rs.PartitionsDefinition.daily(*year) if self.name == "backfill" else None
        executor = (
            rs.Executor.parallel(max_workers=self.workers)
            if self.workers
            else rs.Executor.in_process()
        )
        assets = [self.asset(n, days) for n in range(len(steps))]
        repo = rs.CodeRepository(assets=assets, default_executor=executor)
        repo.resolve(storage=self.storage)
        if days:
            keys = [rs.PartitionKey.single(str(day)) for day in DAYS]
            assert repo.backfill(["s0", "s1"], partition_keys=keys).completed == len(keys)
            return repo.load_node(last, partition_key=keys[-1])
        if self.name == "edit":
            self.update(repo, len(steps))
        else:
            assert repo.materialize().success
        return repo.load_node(last)


class Rust(Rivers):
    """The other project of that name. It has no cache, and its workers need a handler on disk."""

    as_classes = False

    def open(self):
        import obstore.store

        super().open()
        store = obstore.store.LocalStore(f"{self.folder}-values", mkdir=True)
        self.settings = {"io_handler": self.rs.PickleIOHandler(store=store)} if self.workers else {}

    def asset(self, n, partitions):
        return self.rs.Asset(partitions_def=partitions, **self.settings)(self.names[f"s{n}"])

    def update(self, repo, size):
        assert repo.materialize().success


class Dask(Calls):
    def open(self):
        from distributed import Client

        self.client = Client(
            n_workers=self.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=self.folder,
        )

    def run(self, steps):
        keys = [f"s{n}-{len(linecache.cache)}" for n in range(len(steps))]
        graph = {
            keys[n]: (self.names[f"s{n}"], *(keys[parent] for parent in step.parents))
            for n, step in enumerate(steps)
        }
        needed = {parent for step in steps for parent in step.parents}
        return self.client.get(graph, [key for n, key in enumerate(keys) if n not in needed])[-1]


class Hamilton(Calls):
    def open(self):
        sys.setrecursionlimit(20_000)
        self.module = sys.modules["pipeline"] = types.ModuleType("pipeline")
        self.names = vars(self.module)

    def builder(self):
        from hamilton import driver

        return driver.Builder().with_modules(self.module)

    def run(self, steps):
        needed = {parent for step in steps for parent in step.parents}
        leaves = [f"s{n}" for n in range(len(steps)) if n not in needed]
        return self.builder().build().execute(leaves)[leaves[-1]]


class CachedHamilton(Hamilton):
    def builder(self):
        return super().builder().with_cache(path=self.folder)


class Dagster(Calls):
    def run(self, steps):
        import dagster

        assets = [dagster.asset(self.names[f"s{n}"]) for n in range(len(steps))]
        quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
        return dagster.materialize(assets, run_config=quiet).output_for_node(f"s{len(steps) - 1}")


TOOLS = {
    "rivers": Rivers,
    "rust": Rust,
    "dask": Dask,
    "hamilton": Hamilton,
    "cached hamilton": CachedHamilton,
    "dagster": Dagster,
    "loky": Loky,
    "calls": Calls,
}


def main(name, tool_name, rounds):
    workload, seconds = WORKLOADS[name], []
    with tempfile.TemporaryDirectory() as folder:
        tool = TOOLS[tool_name](name, f"{folder}/store")
        for number in range(1, int(rounds) + 2):
            steps = workload.steps(number)
            tool.define(steps, number)
            start = time.perf_counter()
            result = tool.run(steps)
            seconds.append(time.perf_counter() - start)
            assert result == workload.answer(number), (result, workload.answer(number))
        if hasattr(tool, "client"):
            tool.client.close()
    print(json.dumps(seconds[1:] or seconds))  # The first round only warms up.


if __name__ == "__main__":
    main(*sys.argv[1:])
