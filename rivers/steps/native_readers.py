"""Wraps the readers of polars, pyarrow and DuckDB while a step runs, to learn their paths."""

import functools
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any

from rivers.fingerprints.readers import WATCHED, Foresight
from rivers.pickling.origins import Origin, module_origin
from rivers.steps.capture import Shared
from rivers.steps.contacts import Contacts
from rivers.steps.sql import note_catalog, note_query
from rivers.steps.watching import noting, replace_attribute

_PATH_KEYWORDS = {"source", "path", "file", "where", "input_file", "output_file", "io", "sink"}
_PATH_KEYWORDS |= {"base_dir", "root_path", "path_or_paths", "path_or_buf", "dest", "table_uri"}
_WRITERS = ("to_", "write", "sink", "new_", "output_")
_wrappers: dict[int, Any] = {}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _is_sql(place: str, name: str) -> bool:
    return place.startswith("duckdb") or name == "sql" or place.endswith("SQLContext")


@noting
def _note(
    contacts: Contacts, place: str, name: str, args: Any, kwargs: dict[str, Any], caller: FrameType
) -> None:
    is_first = not any(map(re.compile(WATCHED["duckdb"]).fullmatch, contacts.readers_seen))
    contacts.readers_seen.add(name)
    given = _texts([args[:2], *(value for key, value in kwargs.items() if key in _PATH_KEYWORDS)])
    if name.startswith(_WRITERS) or place.endswith("Writer"):
        for text in given if "database" not in name else ():
            contacts.native_write(text)
    elif name == "connect":
        for path in _texts([args[:1], kwargs.get("database")]):
            if path.startswith("md:"):
                contacts.unchecked("it uses the network")
            elif path and not path.startswith(":"):
                for suffix in ("", ".wal"):
                    contacts.file(path + suffix, "database")
    elif _is_sql(place, name):
        if place == "duckdb" and is_first:
            note_catalog(contacts, sys.modules["duckdb"], is_shared=True)
        for text in given if name == "executemany" else _texts([args, kwargs]):
            note_query(contacts, text, caller.f_globals)
    elif "database" not in name:
        for text in given:
            contacts.native(text)


@noting
def _note_connection(contacts: Contacts, connection: object) -> None:
    note_catalog(contacts, connection, is_shared=False)


def _wrap(place: str, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        _note(place, name, args, kwargs, caller)
        if not _is_sql(place, name):
            return function(*args, **kwargs)
        # An engine finds `FROM frame` among its caller's variables, so it must be shown those.
        call = functools.partial(function, *args, **kwargs)
        variables = {**caller.f_globals, **caller.f_locals, "_rivers_call": call}
        result = eval("_rivers_call()", caller.f_globals, variables)
        if name == "connect":
            _note_connection(result)
        return result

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
