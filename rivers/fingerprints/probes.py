"""Things outside the process that a step looked at, and how to look at each again."""

import functools
import glob
import hashlib
import importlib
import os
import pickle
import stat
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from rivers.fingerprints.hashing import Hasher, hash_of
from rivers.pickling.origins import file_signature

ProbeKind = Literal[
    "read",
    "wrote",
    "database",
    "folder",
    "glob",
    "exists",
    "stat",
    "variable",
    "directory",
    "generator",
]
ABSENT = "absent"
ALL_VARIABLES = "*"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A worker sets these for itself, so they would never match the caller's.
WORKERS_VARIABLES = {*THREAD_VARIABLES, "MPLBACKEND"}


class Probe(NamedTuple):
    kind: ProbeKind
    subject: str
    digest: str
    signature: str | None = None
    """For a file: while this holds, the file need not be read again.

    For a database that was written: its time of change before, where `digest` has the one after.
    """

    @property
    def is_of_path(self) -> bool:
        return self.kind not in ("variable", "directory", "generator")


class Evidence(NamedTuple):
    """What running a step showed that its code could not."""

    probes: list[Probe]
    unchecked: list[str]
    """Why the result is a snapshot."""
    is_sink: bool = False
    is_restorable: bool = True
    """Whether it still holds after the step has run again with something else."""
    batch: str | None = None
    """If its value can be read only with those of other keys: how many, a space, and a token."""


def settled_signature(path: str) -> str | None:
    """None while the file is so new that another write could leave its times as they are."""
    signature = file_signature(path)
    if signature is None:
        return None
    changed = max(signature[1:3])
    margin = 2_000_000_000 if changed % 1_000_000_000 == 0 else 20_000_000
    return hash_of(signature) if abs(time.time_ns() - changed) > margin else None


def file_hash(path: str) -> str:
    signature = settled_signature(path)
    return _hash_once(os.path.abspath(path), signature) if signature else _hash_file(path)  # noqa: PTH100


@functools.lru_cache(maxsize=65536)
def _hash_once(path: str, signature: str) -> str:
    return _hash_file(path)


def _hash_file(path: str) -> str:
    try:
        if not Path(path).is_file():
            return ABSENT
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, Hasher).hexdigest()
    except OSError:
        return ABSENT


def _folder(path: str) -> str:
    try:
        names = set(os.listdir(path))  # noqa: PTH208
    except OSError:
        return ABSENT
    # These come and go as the notebook itself is used.
    names -= {".rivers", ".ipynb_checkpoints", "__pycache__"}
    return hash_of(sorted(name for name in names if not name.startswith(".rivers-")))


def matches(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, recursive=True, include_hidden=True))  # noqa: PTH207


def _glob(pattern: str) -> str:
    return hash_of([path for path in matches(pattern) if ".rivers" not in Path(path).parts])


def _status(path: str, describe: Callable[[os.stat_result], object]) -> str:
    try:
        return hash_of(describe(Path(path).stat()))
    except (OSError, ValueError):
        return ABSENT


def generators_in_use() -> list[str]:
    """The modules whose functions draw from a hidden, global generator."""
    return ["random", "numpy.random"] if "numpy" in sys.modules else ["random"]


def generator_hash(module: str) -> str:
    """Its first word is all that freshness goes by: an unseeded state is nobody's choice."""
    library = importlib.import_module(module)
    if module == "random":
        return hash_of(hash(library.getstate()[1]))
    source = library.get_bit_generator()
    is_unseeded = type(source).__name__ == "MT19937" and source.seed_seq is not None
    return "unseeded " * is_unseeded + Hasher(pickle.dumps(source.state)).hexdigest()


def variable_hash(name: str, environment: Mapping[str, str] = os.environ) -> str:
    is_all = name == ALL_VARIABLES
    return hash_of(
        sorted(environment.keys() - WORKERS_VARIABLES) if is_all else environment.get(name)
    )


LOOKS: dict[ProbeKind, Callable[[str], str]] = {
    "read": file_hash,
    "wrote": file_hash,
    "database": lambda path: str((file_signature(path) or (0, 0))[1]),
    "folder": _folder,
    "glob": _glob,
    "exists": lambda path: _status(path, lambda status: stat.S_IFMT(status.st_mode)),
    "stat": lambda path: _status(path, lambda status: (status.st_size, status.st_mtime_ns)),
    "variable": variable_hash,
    "directory": lambda _: hash_of(str(Path.cwd())),
    "generator": lambda module: generator_hash(module).split()[0],
}


def probe(kind: ProbeKind, subject: str) -> Probe:
    signature = settled_signature(subject) if kind in ("read", "wrote") else None
    return Probe(kind, subject, LOOKS[kind](subject), signature)
