"""What the nodes are told of the calling process, once a run."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from rivers.executors.dask.cluster import Cluster
from rivers.executors.dask.node import Briefing, this_machine
from rivers.executors.surroundings import Surroundings
from rivers.pickling.origins import Origin, module_origin

_HERE = ("tcp://127.", "tcp://localhost", "tcp://[::1]", "inproc://")


def briefing_for(cluster: Cluster, token: str, named: Collection[str]) -> Briefing:
    """`named` has the strings in the steps' code. No other variable leaves this machine."""
    seeing, surroundings = cluster.that_see(Path.cwd()), Surroundings.here(threads=1)
    is_seen_by_all = len(seeing) == len(cluster.workers)
    is_local = is_seen_by_all and all(address.startswith(_HERE) for address in seeing)
    if not is_local:
        wanted = surroundings.environment.keys() & {*named, "MPLBACKEND", "TZ"}
        surroundings = surroundings._replace(
            environment={name: surroundings.environment[name] for name in wanted}
        )
    files = {
        name: file
        for name, module in list(sys.modules.items())
        if module_origin(name) is Origin.LOCAL and (file := getattr(module, "__file__", None))
    }
    sources = {}
    for name, file in () if is_seen_by_all else files.items():
        place = name.replace(".", os.sep) + (os.sep + "__init__") * file.endswith("__init__.py")
        with suppress(OSError):
            sources[name] = f"{place}.py", Path(file).read_bytes()
    machine = this_machine() if is_local else None
    return Briefing(token, surroundings, machine, frozenset(seeing), files, sources)
