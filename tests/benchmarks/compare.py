"""Runs rivers and its peers on the same work, and prints medians and ratios.

    python tests/benchmarks/compare.py [WORKLOAD ...]

Each peer is installed in an environment of its own, under `.peers/`. One of them is another
project that also imports as `rivers`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 7
PEERS = {"rust": "rivers==0.6.2", "dask": "distributed", "hamilton": "apache-hamilton"}
WORKLOADS = {
    "tiny": ("1,000 tiny steps, in process", "rust"),
    "workers": ("400 tiny cell-defined steps, 2 warm workers", "dask"),
    "edit": ("Edit the last of 500 steps, rebuild, update", "hamilton"),
}
NO_TELEMETRY = {"HAMILTON_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1"}


def python_with(peer):
    home = HERE / ".peers" / peer
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / "ready").exists():
        venv.create(home, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEERS[peer]], check=True)
        (home / "ready").touch()
    return python


def median_seconds(python, workload, tool):
    with tempfile.TemporaryDirectory() as folder:
        command = [python, HERE / "workloads.py", workload, tool, str(ROUNDS)]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | NO_TELEMETRY, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{tool} failed on {workload}:\n{done.stderr[-3000:]}")
    return statistics.median(json.loads(done.stdout.splitlines()[-1]))


def main(workloads):
    print("| Workload | rivers | Peer | Ratio |\n|---|---|---|---|")
    for workload in workloads:
        title, peer = WORKLOADS[workload]
        theirs = median_seconds(python_with(peer), workload, peer)
        ours = median_seconds(sys.executable, workload, "rivers")
        print(
            f"| {title} | {ours:.3f} s | {peer} {theirs:.3f} s | {theirs / ours:.1f}× |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
