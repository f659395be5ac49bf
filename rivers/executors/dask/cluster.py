"""Reaches a cluster, and finds out quickly whether it can do the work."""

import atexit
import functools
import os
import re
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from rivers.definitions.compute import Compute
from rivers.exceptions import ConfigurationError, ExecutionError
from rivers.executors.dask import node
from rivers.executors.pool import POOL, cpu_count

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 60
# Text for `eval`, since a worker with another Python or no rivers could unpickle nothing of ours.
_INQUIRY = """(
    "%d.%d" % __import__("sys").version_info[:2],
    [found.version for found in __import__("importlib.metadata").metadata.distributions(
        name="rivers-jupyter")][:1],
)"""
_clusters: dict[object, "Cluster"] = {}
_lock = threading.Lock()


def _client_for(given: Any) -> Any:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise ConfigurationError(
            "Dask needs the `dask` extra. In the folder that rivers was installed from, run "
            "`pip install '.[dask]'`. Or run `pip install distributed`."
        ) from None
    if isinstance(given, Client):
        return given
    if given is None:
        # Steps have processes of their own, so threads will do, and a script needs no guard.
        here = "127.0.0.1:0"
        given = LocalCluster(
            n_workers=1,
            threads_per_worker=cpu_count(),
            processes=False,
            memory_limit=None,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=here,
            worker_dashboard_address=here,
        )
        atexit.register(given.close)
    try:
        return Client(given, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ExecutionError(
            f"No Dask scheduler answers at {given} ({error}). Check the address, and that the "
            "scheduler is running."
        ) from None


def cluster_for(given: Any) -> "Cluster":
    """A connection is kept for later runs, and made again if it was lost."""
    with _lock:
        known = _clusters.get(given)
        if known is None or known.client.status != "running":
            known = _clusters[given] = Cluster(_client_for(given))
        if known.client.status != "running":
            raise ExecutionError("That Dask client is closed. Give one that is connected.")
    known.inspect()
    return known


_PLACE = re.compile(r"(?i)(^|_)(path|folder|dir|directory|root|file|filename)$")


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.workers: dict[str, Any] = {}
        self._checked: set[str] = set()
        self._sight: dict[tuple[Path, str], bool] = {}
        POOL.elsewhere.append(self._release)

    def _release(self, tokens: list[str]) -> None:
        if self.client.status == "running":
            self.client.run(node.release, tokens, on_error="ignore")

    def _list_workers(self) -> None:
        self.workers = self.client.scheduler_info(n_workers=-1)["workers"]

    def inspect(self) -> None:
        self._list_workers()
        if not self.workers:
            try:
                # A cluster that scales itself starts a worker only for a task.
                self.client.submit(os.getpid, pure=False).result(_WORKER_SECONDS)
            except TimeoutError:
                raise ExecutionError(
                    f"The Dask cluster has had no worker for {_WORKER_SECONDS} s. Start one."
                ) from None
            self._list_workers()
        ours = "{}.{}".format(*sys.version_info), [metadata.version("rivers-jupyter")]
        new = [address for address in self.workers if address not in self._checked]
        answers = self.client.run(eval, _INQUIRY, {}, workers=new, on_error="ignore") if new else {}
        for address, (python, version) in answers.items():
            if (python, list(version)) != ours:
                has = f"rivers {version[0]}" if version else "no rivers"
                raise ExecutionError(
                    f"The Dask worker {address} has Python {python} and {has}, and this process "
                    f"has Python {ours[0]} and rivers {ours[1][0]}. Give the workers the same."
                )
            self._checked.add(address)

    def that_see(self, folder: Path) -> set[str]:
        """The workers on which this path is the same folder. Only a new file can tell."""
        new = [address for address in self.workers if (folder, address) not in self._sight]
        if new:
            seen = {}
            with (
                suppress(OSError),
                tempfile.NamedTemporaryFile(prefix=".rivers-", dir=folder) as sign,
            ):
                seen = self.client.run(os.path.exists, sign.name, workers=new, on_error="ignore")
            self._sight.update(((folder, address), seen.get(address, False)) for address in new)
        return {address for address in self.workers if self._sight[folder, address]}

    def refuse_unseen(self, name: str, handler: Any) -> None:
        fields = dict(handler) if hasattr(type(handler), "model_fields") else {}
        places = [getattr(handler, "local_folder", None)] + [
            Path(value)
            if isinstance(value, str) and _PLACE.search(field) and "://" not in value
            else value
            for field, value in fields.items()
        ]
        for place in (place.absolute() for place in places if isinstance(place, Path)):
            folder = next(each for each in (place, *place.parents) if each.is_dir())
            if len(self.that_see(folder)) < len(self.workers):
                raise ConfigurationError(
                    f"{name}: its handler keeps it in {place}, which the Dask workers cannot see. "
                    "Give the handler a URL that all can reach, or use the built-in store."
                )

    def resources_for(self, step: str, compute: Compute | None) -> dict[str, float]:
        """A worker that declares no CPU or memory is taken to have what Dask says it has."""
        wanted: dict[str, float] = {}
        for kind, amount in compute.amounts().items() if compute else ():
            declared = (name for worker in self.workers.values() for name in worker["resources"])
            name = next((n for n in declared if n.lower() == kind), _RESOURCES[kind])
            wanted |= {name: amount / 1000} if amount else {}
            lacking = [at for at, worker in self.workers.items() if name not in worker["resources"]]
            if lacking and kind != "gpu":
                self.client.run(node.declare, name, kind, workers=lacking)
                self._list_workers()
        fits = functools.partial(_fits, wanted)
        if wanted and not any(fits(worker["resources"]) for worker in self.workers.values()):
            raise ConfigurationError(
                f"{step}: no Dask worker has the resources {wanted}, so it could never start. "
                "Lower its compute, or start a worker with those as its --resources."
            )
        return wanted


_RESOURCES = {"cpu": "CPU", "memory": "memory", "gpu": "GPU"}


def _fits(wanted: Mapping[str, float], held: Mapping[str, float]) -> bool:
    return all(held.get(name, 0) >= amount for name, amount in wanted.items())
