"""A Dask scheduler and workers, each a process of its own on loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager

from support.kernel import user_environment
from support.signals import wait_until

# Loaded into each Dask worker and its children. Any store but the worker's own is out of bounds.
GUARD = """
import os, re, sys

def guard(event, arguments, own=os.environ["OWN_FOLDER"]):
    if event in ("open", "sqlite3.connect") and not isinstance(arguments[0], int):
        path = os.fsdecode(arguments[0])
        if re.search(r"/values/\\d+/|history\\.sqlite", path) and not path.startswith(own):
            raise PermissionError(f"A Dask worker opened {path}")

sys.addaudithook(guard)
if hidden := os.environ["HIDDEN"]:
    real_stat = os.stat
    def stat(path, *args, **kwargs):
        if str(path).startswith(hidden):
            raise FileNotFoundError(path)
        return real_stat(path, *args, **kwargs)
    os.stat = stat
"""


class Cluster:
    def __init__(self, folder):
        self._folder, self.workers = folder, {}
        file = folder / "scheduler.json"
        options = (
            "--port=0",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--scheduler-file={file}",
        )
        self.scheduler = self._start("scheduler", [], options)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, role, words, options, **environment):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{role}",
            *words,
            "--host=127.0.0.1",
            *options,
        ]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(
                command,
                cwd=self._folder,
                env=user_environment(**environment),
                stdout=log,
                stderr=log,
            )

    def add_worker(self, name, hidden=""):
        """To it, the `hidden` folder is not there."""
        home = self._folder / name
        home.mkdir()
        (home / "sitecustomize.py").write_text(GUARD)
        options = "--nthreads=1", "--no-nanny", f"--name={name}", f"--local-directory={home}"
        options += "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        environment = {"PYTHONPATH": str(home), "OWN_FOLDER": str(home), "HIDDEN": str(hidden)}
        self.workers[name] = self._start("worker", [self.address], options, **environment)

    def wait_for_workers(self):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(len(self.workers), timeout=90)


@contextmanager
def running_cluster(folder, workers=("one", "two"), **settings):
    cluster = Cluster(folder)
    try:
        for name in workers:
            cluster.add_worker(name, **settings)
        cluster.wait_for_workers()
        yield cluster
    finally:
        for process in (*cluster.workers.values(), cluster.scheduler):
            process.kill()
            process.wait()
