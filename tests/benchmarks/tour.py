"""The tour in a real kernel, beside the same code called from a plain cell.

python tests/benchmarks/tour.py
"""

import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import nbformat
from shapes import seconds
from support.kernel import Kernel

TOUR = Path(__file__).resolve().parents[2] / "notebooks" / "01-tour.ipynb"
SOURCES = [cell.source for cell in nbformat.read(TOUR, 4).cells if cell.cell_type == "code"]
DEFINITIONS = SOURCES[: SOURCES.index("%rivers run")]
PLAIN = """
flights, weather, airlines, planes = (t.materialize() for t in (Flights, Weather, Airlines, Planes))
inputs = Arrivals.materialize(flights), Conditions.materialize(weather), airlines, planes
journeys = Journeys.materialize(*inputs)
model = DelayModel.materialize(journeys)
"""
AFFECTED = """
late_rate = LateRate.materialize(journeys)
figure = Chart.materialize(ByHour.materialize(journeys), ByAirline.materialize(journeys))
"""
WAYS = {
    "rivers": (DEFINITIONS, "%rivers run", "%rivers run"),
    "Plain cells": (
        [source.replace("%load_ext rivers_jupyter", "") for source in DEFINITIONS],
        PLAIN + AFFECTED,
        AFFECTED,
    ),
}


def run_all(kernel, cells):
    return sum(seconds(kernel.run, cell) for cell in cells)


def measure(definitions, everything, affected):
    with tempfile.TemporaryDirectory() as folder:
        with closing(Kernel(folder)) as kernel:
            yield run_all(kernel, [*definitions, everything])
            yield run_all(kernel, [everything.replace("%rivers run", "%rivers run --force")])
            yield run_all(kernel, ["LATE = 60", affected])
        with closing(Kernel(folder)) as kernel:
            yield run_all(kernel, [*definitions, everything])


if __name__ == "__main__":
    rounds = [{name: [*measure(*way)] for name, way in WAYS.items()} for _ in range(5)]
    print("| Seconds | All, in a new kernel | All again | After an edit | After a restart |")
    for name in WAYS:
        medians = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        print(f"| {name} | {' | '.join(f'{median:.2f}' for median in medians)} |")
