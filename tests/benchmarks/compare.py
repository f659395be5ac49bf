"""Runs rivers and its peers on the same work, and prints medians and ratios.

    python tests/benchmarks/compare.py [WORKLOAD ...]

Each peer is installed in an environment of its own, under `~/.cache/rivers-peers/`. One of them is
another project that also imports as `rivers`, and its files stay out of this checkout.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
PEERS = {
    "rust": ["rivers==0.6.2", "numpy", "obstore"],
    "dask": ["distributed", "numpy"],
    "hamilton": ["apache-hamilton"],
    "dagster": ["dagster"],
}
TURNS = 3
# Dagster needs most of a minute for a round, so its warm-up is the one that counts.
ROUNDS = {"dagster": 0, "rust": 1}
NO_TELEMETRY = {
    "HAMILTON_TELEMETRY_ENABLED": "false",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}
IMPORTING = "import time; t = time.perf_counter(); import rivers; print([time.perf_counter() - t])"


def python_with(tool):
    peer = tool.removeprefix("cached ")
    if peer not in PEERS:
        return sys.executable
    home = Path.home() / ".cache" / "rivers-peers" / peer
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / "ready").exists():
        venv.create(home, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peer]], check=True)
        (home / "ready").touch()
    return python


def seconds_of(tool, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [python_with(tool), *arguments]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | NO_TELEMETRY, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{tool} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def turn(name, tool):
    if name == "import":
        return [seconds_of(tool, "-c", IMPORTING)[0] for _ in range(3)]
    return seconds_of(tool, HERE / "tools.py", name, tool, str(ROUNDS.get(tool, 5)))


def median_seconds(name, tools):
    """They take turns, so that all meet the same noise."""
    turns = [{tool: turn(name, tool) for tool in tools} for _ in range(TURNS)]
    return {tool: statistics.median(s for each in turns for s in each[tool]) for tool in tools}


def main(names):
    print("| Workload | rivers | Peers, and how many times as long they take |\n|---|---|---|")
    for name in names:
        title, peers = ("`import rivers`", ["rust"]) if name == "import" else WORKLOADS[name][:2]
        theirs = median_seconds(name, ["rivers", *peers])
        ours = theirs.pop("rivers")
        cells = [f"{peer} {time:.3g} s, {time / ours:.3g}×" for peer, time in theirs.items()]
        print(f"| {title} | {ours:.3g} s | {'; '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [*WORKLOADS, "import"])
