"""The edit loop in a real kernel, on awkward shapes, at a usual size and at ten times that.

python tests/benchmarks/edits.py [WORD ...]
"""

import sys

from shapes import kernel_with, seconds

ALIKE = "class A{n}(rs.Asset):\n    @classmethod\n    def materialize(cls): return 6 // RATE\n"
WINDOWS = """
import datetime
end = datetime.datetime(2000, 1, 1) + datetime.timedelta(N)
days = rs.PartitionsDefinition.time_window("2000-01-01", cron_schedule="0 6 * * *", end=end)
daily = rs.Asset(lambda: 6 // RATE, name="daily", partitions_def=days)
"""
OUTPUTS = """
@rs.Asset.from_multi(output_defs=[rs.AssetDef(f"o{n}") for n in range(N)])
def many(): return {f"o{n}": n // RATE for n in range(N)}
"""
SHAPES = {
    "N classes that are alike": (
        "run",
        lambda size: "".join(ALIKE.format(n=n) for n in range(size)),
    ),
    "A multi asset of N outputs": ("run", lambda size: OUTPUTS),
    "N cron windows, a run each": ("backfill", lambda size: WINDOWS),
}


def row(title, command, source, size):
    with kernel_with(f"N, RATE = {size}, 1\n{source(size)}") as (kernel, _):
        kernel.run(f"%rivers {command}")
        cells = "RATE = 2", "%rivers status", "%rivers", f"%rivers {command}", "%rivers clean"
        times = [seconds(kernel.run, cell) for cell in cells]
        kernel.run("RATE = 0")
        times.append(seconds(kernel.fail, f"%rivers {command}"))
    return f"| {title.replace('N', f'{size:,}')} | {' | '.join(f'{t:.2f}' for t in times)} |"


if __name__ == "__main__":
    print("| Seconds | The edit | Status | Workbench | Run, with that open | Clean | All failing |")
    for title, shape in SHAPES.items():
        if all(word in title for word in sys.argv[1:]):
            for size in (300, 3000):
                print(row(title, *shape, size), flush=True)
