"""Pipelines of many shapes in a real kernel, each at a usual size and at ten times that.

python tests/benchmarks/shapes.py [WORD ...]
"""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import psutil
from support.kernel import PREAMBLE, Kernel, user_environment

READER = "last = rs.Asset(lambda first: len(first), name='last')"
FRAME = "first = rs.Asset(lambda: {0}.DataFrame({{'a': np.arange(N * 125_000)}}), name='first')"
SHAPES = {
    "A fan of N readers": (
        200,
        "first = rs.Asset(lambda: 1, name='first')\n"
        "many = [rs.Asset(lambda first, n=n: n, name=f'a{n}') for n in range(N)]\n"
        "%rivers register many",
    ),
    "A fan-out over N items": (
        500,
        "items = rs.Asset(lambda: [*range(N)], name='items')\n"
        "_double, _add = rs.Task(lambda n: 2 * n, name='double'), rs.Task(lambda ns: sum(ns), name='add')\n"
        "last = rs.Asset.from_graph(name='last')(lambda items: _add(items.map(_double).collect()))",
    ),
    "N small frames": (
        50,
        "import pandas as pd\n"
        "many = [rs.Asset(lambda n=n: pd.DataFrame({'a': range(n, n + 99), 'b': 'x'}), name=f'a{n}') for n in range(N)]\n"
        "%rivers register many",
    ),
    "A pandas frame of N MB": (100, f"import pandas as pd\n{FRAME.format('pd')}\n{READER}"),
    "A polars frame of N MB": (100, f"import polars as pl\n{FRAME.format('pl')}\n{READER}"),
    "A column of N strings": (
        500_000,
        "import pandas as pd\n"
        f"first = rs.Asset(lambda: pd.Series([f'row {{n}}' for n in range(N)]).to_frame(), name='first')\n{READER}",
    ),
    "A global of N MB": (
        50,
        "BIG = np.ones(N * 125_000)\nlast = rs.Asset(lambda: BIG.sum(), name='last')",
    ),
    "A folder of N files": (
        1000,
        "from pathlib import Path\n"
        "last = rs.Asset(lambda: sum(len(p.read_text()) for p in Path('files').iterdir()), name='last')",
    ),
}
CHAIN = """
def link(n):
    namespace = {}
    exec(f"def step(v{n - 1}): return v{n - 1} + 1", namespace)
    return rs.Asset(namespace["step"], name=f"v{n}")
many = [rs.Asset(lambda: np.ones(62_500_000), name="v0"), *map(link, range(1, 10))]
%rivers register many
"""


def seconds(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


@contextmanager
def kernel_with(source):
    with tempfile.TemporaryDirectory() as folder:
        kernel = Kernel(Path(folder))
        try:
            kernel.run(f"{PREAMBLE}\nimport numpy as np\n{source}")
            yield kernel, Path(folder)
        finally:
            kernel.close()


def row(title, source, size):
    with kernel_with(f"N = {size}\n{source}") as (kernel, folder):
        (folder / "files").mkdir()
        for number in range(size if "files" in title else 0):
            (folder / "files" / str(number)).write_text("text")
        cells = [
            "%rivers run",
            "%rivers run",
            "rivers_jupyter.workspace().repo.status();",
            "%rivers",
        ]
        times = [seconds(kernel.run, cell) for cell in cells]
        kernel.run("%rivers export pipeline.py")
        command = ["rivers", "run", folder / "pipeline.py"]
        quiet = {"env": user_environment(), "check": True, "capture_output": True}
        times.append(seconds(subprocess.run, command, **quiet))
    return f"| {title.replace('N', f'{size:,}')} | {' | '.join(f'{t:.2f}' for t in times)} |"


def peak_memory(executor):
    """Of the kernel and its workers. A stored value that is mapped counts while it is."""
    with kernel_with(CHAIN) as (kernel, _):
        root, done, sizes = psutil.Process(kernel.value("__import__('os').getpid()")), False, []

        def sample():
            while not done:
                with suppress(psutil.Error):
                    family = [root, *root.children(recursive=True)]
                    sizes.append(sum(process.memory_info().rss for process in family))
                time.sleep(0.01)

        sampler = threading.Thread(target=sample)
        sampler.start()
        kernel.run(f"%rivers run --executor {executor}")
        done = True
        sampler.join()
    return max(sizes) / 1e6


def main(words):
    print("| Seconds | First run | Up to date | Status | Workbench | Up to date, from a terminal |")
    for title, (size, source) in SHAPES.items():
        for times in (1, 10) if not words or any(word in title for word in words) else ():
            print(row(title, source, size * times), flush=True)
    for executor in ("in_process", "parallel") if not words or "memory" in words else ():
        print(f"A chain of ten 500 MB values, {executor}: {peak_memory(executor):,.0f} MB at most")


if __name__ == "__main__":
    main(sys.argv[1:])
