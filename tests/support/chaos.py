"""Kills a run's workers or its own process at random moments, and checks what is left."""

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import rivers as rs

SIZES = (10, 5_000, 1_500_000)
ASSETS = """
import numpy as np
import rivers as rs

def chain(size):
    yield rs.Asset(lambda: np.full(size, VERSION), name=f"n{size}_0", pool="db")
    for step in range(3):
        verb = eval(f"lambda n{size}_{step}: n{size}_{step} + 1")
        yield rs.Asset(verb, name=f"n{size}_{step + 1}", pool="db")

repo = rs.CodeRepository([asset for size in SIZES for asset in chain(size)], pool_limits={"db": 2})
repo.resolve(rs.Storage.embedded(FOLDER, store_limit="50MB"))
"""
VICTIM = """
print("ready", flush=True)
while True:
    repo.materialize(raise_on_error=False)
"""


def _source(folder, version):
    return f"FOLDER, VERSION, SIZES = {str(folder)!r}, {version}, {SIZES}\n{ASSETS}"


def _strike(folder, version, luck):
    command = [sys.executable, "-c", _source(folder, version) + VICTIM]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        time.sleep(luck.uniform(0, 0.9))
        family = psutil.Process(process.pid).children()
        target = luck.choice(["caller", "worker", "both"])
        with suppress(psutil.NoSuchProcess):
            workers = [child for child in family if "popen_loky" in " ".join(child.cmdline())]
            if workers and target != "caller":
                luck.choice(workers).kill()
        if target == "worker":
            time.sleep(luck.uniform(0, 0.3))
            assert process.poll() is None, "The death of a worker ended the caller."
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    deadline = time.monotonic() + 60
    for child in family:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{child.cmdline()} outlived its caller."
                time.sleep(0.01)
    return target


def _check(folder, version):
    namespace = {"__name__": "chaos"}
    exec(_source(folder, version), namespace)
    repo, store = namespace["repo"], namespace["repo"].storage.store
    assert repo.storage.get_runs(status="Running") == []
    recorded = set()
    for run, step in store.database.rows("SELECT run, step FROM outputs"):
        (stored,) = store.outputs_of(run, step)
        value = store.values.read(step, stored.blob)
        assert len(value) == int(step[1:].partition("_")[0]) and (value == value[0]).all()
        recorded.add(stored.blob.file)
    on_disk = {f"{path.parent.name}/{path.name}" for path in Path(folder, "values").glob("*/*")}
    assert on_disk == recorded - {None}
    assert repo.materialize(only_stale=True).success
    assert all((repo.load_node(f"n{size}_3") == version + 3).all() for size in SIZES)
    repo.storage.close()


def wreak(folder, rounds, seed):
    """Gives how often each target was hit."""
    luck, hits = random.Random(seed), Counter()
    rs.Storage.embedded(folder).close()
    for version in range(rounds):
        hits[_strike(folder, version, luck)] += 1
        _check(folder, version)
    return hits
