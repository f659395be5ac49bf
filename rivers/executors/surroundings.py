"""The state of the calling process that a step expects to find in a worker too."""

import importlib
import logging
import multiprocessing
import os
import pickle
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rivers.fingerprints.library_settings import KNOBS, current_settings
from rivers.fingerprints.probes import THREAD_VARIABLES
from rivers.pickling.data import dump_bytes
from rivers.pickling.origins import Origin, origin_of

_BACKEND = "module://rivers.executors.figure_backend"
_unapplied: dict[str, bytes] = {}


class Surroundings(NamedTuple):
    directory: str
    environment: dict[str, str]
    path: list[str]
    dont_write_bytecode: bool
    recursion_limit: int
    start_method: str
    log_levels: dict[str, int]
    warning_filters: list[tuple[Any, ...]]
    threads: int
    library_settings: dict[str, bytes]
    """Pickled apart, so that a worker need not import a library that it has no use for."""

    @classmethod
    def here(cls, threads: int) -> "Surroundings":
        loggers = {"root": logging.root, **logging.root.manager.loggerDict}
        environment = dict.fromkeys(THREAD_VARIABLES, str(threads)) | dict(os.environ)
        return cls(
            str(Path.cwd()),
            # A worker has no screen, and no kernel for the inline backend to draw in.
            environment | {"MPLBACKEND": _BACKEND},
            list(sys.path),
            sys.dont_write_bytecode,
            sys.getrecursionlimit(),
            multiprocessing.get_start_method(True) or multiprocessing.get_all_start_methods()[0],
            {name: level for name, log in loggers.items() if (level := getattr(log, "level", 0))},
            [
                (action, message, (category.__module__, category.__name__), module, line)
                for action, message, category, module, line in warnings.filters
                if isinstance(category, type) and origin_of(category) is Origin.LIBRARY
            ],
            threads,
            dict(_library_settings()),
        )


def _library_settings() -> Iterator[tuple[str, bytes]]:
    for library in KNOBS:
        with suppress(pickle.PicklingError, TypeError):
            if settings := current_settings(library):
                yield library, dump_bytes(settings)


def apply_library_settings(named: Collection[str] = ()) -> None:
    """Once a run for each library, as soon as it is loaded or a step names it."""
    for library in [name for name in _unapplied if name in sys.modules or name in named]:
        KNOBS[library].write(
            importlib.import_module(library), pickle.loads(_unapplied.pop(library))
        )


class Restorer:
    """Puts a worker into the caller's surroundings, and back into them before each step."""

    def __init__(self, surroundings: Surroundings, earlier: "Restorer | None") -> None:
        self._wanted = surroundings
        self._environment: object = None
        self._filters = len(sys.modules), self._known_filters()
        importlib.invalidate_caches()
        sys.setrecursionlimit(surroundings.recursion_limit)
        # loky makes its own method the default, and its children cannot see a cell's functions.
        multiprocessing.set_start_method(surroundings.start_method, force=True)
        sys.dont_write_bytecode = surroundings.dont_write_bytecode
        for name in earlier._wanted.log_levels if earlier else ():
            logging.getLogger(name).setLevel(logging.NOTSET)
        for name, level in surroundings.log_levels.items():
            logging.getLogger(name).setLevel(level)
        _unapplied.clear()
        _unapplied.update(surroundings.library_settings)
        threads = surroundings.threads
        is_ours = all(surroundings.environment[name] == str(threads) for name in THREAD_VARIABLES)
        if (
            is_ours
            and "numpy" in sys.modules
            and not (earlier and earlier._wanted.threads == threads)
        ):
            # The variables reach only libraries that are yet to be loaded.
            from threadpoolctl import threadpool_limits

            threadpool_limits(threads)

    def restore(self) -> None:
        wanted = self._wanted
        os.chdir(wanted.directory)
        sys.path[:] = wanted.path
        # Comparing the raw mapping costs a hundredth of reading os.environ.
        raw = vars(os.environ)["_data"]
        if raw != self._environment:
            os.environ.clear()
            os.environ.update(wanted.environment)
            self._environment = dict(raw)
        if logging.root.handlers:
            logging.root.handlers.clear()
            logging.root.setLevel(wanted.log_levels.get("root", logging.NOTSET))

    def restore_libraries(self, named: Collection[str]) -> None:
        """After the step's code has loaded, and with it the libraries that it uses."""
        apply_library_settings(named)
        if "matplotlib" in sys.modules and sys.modules["matplotlib"].get_backend() != _BACKEND:
            sys.modules["matplotlib"].use(_BACKEND)
        if self._filters[0] != len(sys.modules):
            self._filters = len(sys.modules), self._known_filters()
        warnings.resetwarnings()
        warnings.filters[:] = self._filters[1]  # type: ignore[index]

    def _known_filters(self) -> list[tuple[Any, ...]]:
        return [
            (action, message, category, module, line)
            for action, message, (home, name), module, line in self._wanted.warning_filters
            if (category := getattr(sys.modules.get(home), name, None))
        ]
