"""Things outside the process that a step looked at, and how to look at each again."""

import functools
import glob
import hashlib
import importlib
import os
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rivers.fingerprints.hashing import Hasher, hash_of
from rivers.pickling.origins import file_signature

ProbeKind = Literal[
    "read", "wrote", "folder", "glob", "exists", "stat", "variable", "directory", "generator"
]
ABSENT = "absent"


class Probe(NamedTuple):
    kind: ProbeKind
    subject: str
    digest: str
    signature: str | None = None
    """For a file: while this holds, the file need not be read again."""


class Evidence(NamedTuple):
    """What running a step showed that its code could not."""

    probes: list[Probe]
    unchecked: list[str]
    """Why the result is a snapshot."""
    is_sink: bool = False
    is_restorable: bool = True
    """Whether it still holds after the step has run again with something else."""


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
    return hash_of(sorted(names - {".rivers", ".ipynb_checkpoints", "__pycache__"}))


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


def generator_state(module: str) -> Any:
    library = importlib.import_module(module)
    return library.getstate() if module == "random" else library.get_state()


def generator_hash(module: str) -> str:
    state = generator_state(module)
    return hash_of(hash(state[1]) if module == "random" else (Hasher(state[1]).digest(), state[2:]))


LOOKS: dict[ProbeKind, Callable[[str], str]] = {
    "read": file_hash,
    "wrote": file_hash,
    "folder": _folder,
    "glob": _glob,
    "exists": lambda path: _status(path, lambda status: stat.S_IFMT(status.st_mode)),
    "stat": lambda path: _status(path, lambda status: (status.st_size, status.st_mtime_ns)),
    "variable": lambda name: hash_of(os.environ.get(name)),
    "directory": lambda _: hash_of(str(Path.cwd())),
    "generator": generator_hash,
}


def probe(kind: ProbeKind, subject: str) -> Probe:
    signature = settled_signature(subject) if kind in ("read", "wrote") else None
    return Probe(kind, subject, LOOKS[kind](subject), signature)
