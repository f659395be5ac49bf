"""Times one workload with one tool, and prints the seconds of each round as JSON.

    python workloads.py WORKLOAD TOOL ROUNDS

Every round has new code, defined in `__main__` as a cell's would be, and checks its result. The
clock covers building the pipeline and running it, but not opening storage or starting workers.
"""

import json
import linecache
import sys
import tempfile
import time
import types

SIZES = {"tiny": 1000, "workers": 400, "edit": 500}


def parent_of(workload, step):
    """A chain for the edit, and otherwise a binary tree."""
    return step - 1 if workload == "edit" else (step - 1) // 2


def increments(workload, round_number):
    """For the edit, only the last step's changes from round to round."""
    steps = range(SIZES[workload])
    return [round_number + 1 if workload != "edit" or n == steps[-1] else 1 for n in steps]


def expected(workload, added):
    step, total = len(added) - 1, added[0]
    while step:
        step, total = parent_of(workload, step), total + added[step]
    return total


def source_of(workload, added, as_classes):
    """For the edit, each round after the first runs only the last step's cell again."""
    parts = []
    for step, number in enumerate(added):
        parent = f"s{parent_of(workload, step)}"
        parameter, body = (f"{parent}: int", f"{parent} + {number}") if step else ("", number)
        if as_classes:
            verb = f"    @classmethod\n    def materialize(cls, {parameter}) -> int:\n"
            parts.append(f"class S{step}(rs.Asset):\n{verb}        return {body}\n")
        else:
            parts.append(f"def s{step}({parameter}) -> int:\n    return {body}\n")
    return parts[-1] if workload == "edit" and added[-1] > 1 else "".join(parts)


def run_cell(source, namespace):
    filename = f"/cells/{len(linecache.cache)}.py"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), namespace)


class Rivers:
    """This project, or the Rust one: whichever the running Python has installed."""

    def __init__(self, workload, folder, is_ours):
        import rivers

        self.rs = globals()["rs"] = rivers
        self.workload, self.is_ours = workload, is_ours
        self.storage = rivers.Storage.embedded(folder)

    def define(self, added):
        run_cell(source_of(self.workload, added, self.is_ours), globals())

    def run(self, size):
        rs, names = self.rs, globals()
        assets = [names[f"S{n}"] if self.is_ours else rs.Asset(names[f"s{n}"]) for n in range(size)]
        is_parallel = self.workload == "workers"
        executor = rs.Executor.parallel(max_workers=2) if is_parallel else rs.Executor.in_process()
        repo = rs.CodeRepository(assets=assets, default_executor=executor)
        repo.resolve(storage=self.storage)
        if self.workload == "edit":
            assert len(repo.materialize(only_stale=True).materialized_assets) in (1, size)
        else:
            assert repo.materialize().success
        return repo.load_node(f"s{size - 1}")


class Dask:
    def __init__(self, workload, folder):
        from distributed import Client

        self.workload = workload
        self.client = Client(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        )

    def define(self, added):
        self.round = added[0]
        run_cell(source_of(self.workload, added, False), globals())

    def run(self, size):
        keys = [f"s{n}-{self.round}" for n in range(size)]
        graph = {
            key: (globals()[f"s{n}"], *([keys[parent_of(self.workload, n)]] if n else []))
            for n, key in enumerate(keys)
        }
        return self.client.get(graph, keys)[-1]


class Hamilton:
    def __init__(self, workload, folder):
        sys.setrecursionlimit(20_000)
        self.workload, self.folder = workload, folder
        self.module = sys.modules["pipeline"] = types.ModuleType("pipeline")

    def define(self, added):
        run_cell(source_of(self.workload, added, False), vars(self.module))

    def run(self, size):
        from hamilton import driver

        built = driver.Builder().with_modules(self.module).with_cache(path=self.folder).build()
        return built.execute([f"s{size - 1}"])[f"s{size - 1}"]


TOOLS = {
    "rivers": lambda workload, folder: Rivers(workload, folder, True),
    "rust": lambda workload, folder: Rivers(workload, folder, False),
    "dask": Dask,
    "hamilton": Hamilton,
}


def main(workload, tool_name, rounds):
    with tempfile.TemporaryDirectory() as folder:
        tool, seconds = TOOLS[tool_name](workload, f"{folder}/store"), []
        for round_number in range(int(rounds) + 1):
            added = increments(workload, round_number)
            tool.define(added)
            start = time.perf_counter()
            result = tool.run(len(added))
            seconds.append(time.perf_counter() - start)
            assert result == expected(workload, added), (result, expected(workload, added))
        if hasattr(tool, "client"):
            tool.client.close()
    print(json.dumps(seconds[1:]))  # The first round only warms up.


if __name__ == "__main__":
    main(*sys.argv[1:])
