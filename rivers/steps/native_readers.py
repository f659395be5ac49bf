"""Wraps the readers of polars, pyarrow and DuckDB while a step runs, to learn their paths."""

import functools
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from rivers.fingerprints.readers import WATCHED, Foresight
from rivers.pickling.origins import Origin, module_origin
from rivers.steps.capture import Shared
from rivers.steps.contacts import Contacts
from rivers.steps.watching import noting, replace_attribute

_QUOTED = re.compile(r"""'((?:[^']|'')+)'|"([^"]+)"|(?i:from|join)\s+([\w./*-]+\.\w+)""")
_LOOKS_LIKE_PATH = re.compile(r"[^\n]*(\.[A-Za-z]\w*|/\*+)|\w+://.*")
_PATH_KEYWORDS = {"source", "path", "file", "where", "input_file", "output_file", "io", "sink"}
_PATH_KEYWORDS |= {"base_dir", "root_path", "path_or_paths", "path_or_buf", "dest", "table_uri"}
_MOST_PARAMETERS = 1000
_wrappers: dict[int, Any] = {}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


@noting
def _note(contacts: Contacts, place: str, name: str, args: Any, kwargs: dict[str, Any]) -> None:
    contacts.readers_seen.add(name)
    if not place.startswith("duckdb"):
        given = [args[:2], *(value for key, value in kwargs.items() if key in _PATH_KEYWORDS)]
        for text in _texts(given):
            if "database" not in name and "\n" not in text:
                contacts.native(text)
    elif name == "connect":
        for path in _texts([args[:1], kwargs.get("database")]):
            if path.startswith("md:"):
                contacts.unchecked("it uses the network")
            elif path and not path.startswith(":"):
                for suffix in ("", ".wal"):
                    contacts.file(path + suffix, "database")
    else:
        for text in _texts([args, kwargs] if name != "executemany" else args[:2]):
            quoted = ["".join(groups).replace("''", "'") for groups in _QUOTED.findall(text)]
            for candidate in (text, *quoted[:_MOST_PARAMETERS]):
                # SQL is full of strings, and most are not paths.
                is_path = os.path.isfile(candidate) or (  # noqa: PTH113
                    _LOOKS_LIKE_PATH.fullmatch(candidate) and not (quoted and candidate is text)
                )
                if is_path:
                    contacts.native(candidate)


def _wrap(place: str, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        _note(place, name, args, kwargs)
        if not place.startswith("duckdb"):
            return function(*args, **kwargs)
        # DuckDB finds `FROM frame` among its caller's variables, so it must be shown those.
        caller = sys._getframe(1)
        call = functools.partial(function, *args, **kwargs)
        return eval("_rivers_call()", caller.f_globals, {**caller.f_locals, "_rivers_call": call})

    return watched


@contextmanager
def _watch(place: str) -> Iterator[None]:
    module, _, class_name = (place, "", "") if place.islower() else place.rpartition(".")
    with ExitStack() as undo:
        with suppress(ImportError):
            owner = importlib.import_module(module)
            owner = getattr(owner, class_name) if class_name else owner
            for name, function in list(vars(owner).items()):
                if callable(function) and re.fullmatch(WATCHED[place], name):
                    watched = _wrap(place, name, function)
                    replace_attribute(undo, owner, name, watched)
                    _wrappers[id(function)] = watched
                    undo.callback(_wrappers.pop, id(function), None)
                    # Pickling and hashing look a function up where it was defined.
                    home = sys.modules.get(getattr(function, "__module__", ""))
                    if not class_name and getattr(home, name, None) is function:
                        replace_attribute(undo, home, name, watched)
        yield


_WATCHES = {place: Shared(functools.partial(_watch, place)) for place in WATCHED}


def watch_readers(stack: ExitStack, foresight: Foresight) -> None:
    for place in foresight.watch:
        # Only an input can bring a frame from a library that the step does not name.
        if not place.endswith("Frame") or place.partition(".")[0] in sys.modules:
            stack.enter_context(_WATCHES[place])
    if foresight.held_readers:
        _swap_in_wrappers(stack)


def _swap_in_wrappers(stack: ExitStack) -> None:
    """For readers that the user's modules have imported by name."""
    for module_name, module in list(sys.modules.items()):
        if module_origin(module_name) is not Origin.LIBRARY:
            namespace = getattr(module, "__dict__", {})
            for name, value in list(namespace.items()):
                if watched := _wrappers.get(id(value)):
                    namespace[name] = watched
                    stack.callback(_swap_back, namespace, name, watched)


def _swap_back(namespace: dict[str, Any], name: str, watched: Any) -> None:
    if name in namespace and namespace[name] is watched:
        namespace[name] = watched.__wrapped__
