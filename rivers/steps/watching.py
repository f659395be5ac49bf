"""Sees a step open files, list folders, read variables, connect, and start programs."""

import functools
import glob
import os
import sys
import threading
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from rivers.fingerprints.probes import ALL_VARIABLES
from rivers.pickling.origins import is_installed
from rivers.steps.capture import Shared
from rivers.steps.contacts import Contacts, Use
from rivers.steps.scope import Scope

_busy = threading.local()
_GLOBBERS = {"glob", "pathlib", "pathlib._local", "pathlib._abc"}
# Importing, showing a traceback and counting CPUs tell a step nothing about its data.
_HOUSEKEEPING = {
    *("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "pkgutil", "ctypes.util"),
    *("linecache", "logging", "platform", "tempfile", "zoneinfo", "threadpoolctl"),
    *("joblib.externals.loky.backend.context", "matplotlib.font_manager"),
}
_PLAIN_ACCESS = _GLOBBERS | {"os", "posixpath", "ntpath", "genericpath", "collections.abc"}
_PRESENCE = {"exists", "isfile", "isdir", "is_file", "is_dir"}


def noting(note: Callable[..., None]) -> Callable[..., None]:
    """Calls `note` with the current step's contacts, unless there is none or it is the cause."""

    def guarded(*arguments: Any) -> None:
        scope = Scope.current()
        contacts = scope and scope.contacts
        if contacts and contacts.mode != "off" and not getattr(_busy, "flag", False):
            _busy.flag = True
            try:
                note(contacts, *arguments)
            except Exception as error:
                contacts.unchecked(f"what it opened could not be followed ({error})")
            finally:
                _busy.flag = False

    return guarded


def _callers(frame: FrameType | None) -> Iterator[tuple[str, FrameType]]:
    """The module and frame of each library call, back to the user's own code."""
    while frame and (
        frame.f_code.co_filename.startswith("<frozen") or is_installed(frame.f_code.co_filename)
    ):
        yield frame.f_globals.get("__name__", ""), frame
        frame = frame.f_back


def _is_the_users_own(frame: FrameType | None) -> bool:
    """Libraries look at many variables and paths that say nothing about a step's data."""
    return all(module in _PLAIN_ACCESS for module, _ in _callers(frame))


@noting
def _audited(contacts: Contacts, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    if event == "os.putenv":
        contacts.before_setting_variable()
        return
    if event in _CREATIONS:
        contacts.creates(os.fsdecode(arguments[0]))
        return
    outer: FrameType | None = frame
    while outer and outer.f_code.co_name != "run_step":
        if outer.f_globals.get("__name__") in _HOUSEKEEPING:
            return
        outer = outer.f_back
    subject = arguments[0] if arguments else None
    path = os.fsdecode(subject) if isinstance(subject, str | bytes | os.PathLike) else None
    if event == "open" and path:
        contacts.file(path, _use(arguments[2]))
    elif event == "os.rename":
        contacts.file(os.fsdecode(arguments[1]), "write")
    elif event in ("os.listdir", "os.scandir") and not isinstance(subject, int):
        is_glob = any(
            module in _GLOBBERS and caller.f_code.co_name not in ("iterdir", "walk")
            for module, caller in _callers(frame)
        )
        if not is_glob:
            contacts.look("folder", path or ".")
    elif event == "glob.glob/2" and path:
        contacts.look("glob", os.path.join(glob.escape(os.fsdecode(arguments[2] or "")), path))  # noqa: PTH118
    elif event.startswith("pathlib.") and path:
        middle = "**/" if event.endswith("rglob") else ""
        contacts.look("glob", f"{glob.escape(path)}/{middle}{arguments[1]}")
    elif event == "sqlite3.connect" and path and ":memory:" not in path:
        if path.startswith("file:"):
            path = urllib.parse.unquote(urllib.parse.urlsplit(path).path)
        for suffix in ("", "-wal"):
            contacts.file(path + suffix, "database")
    elif event in _NETWORK:
        contacts.unchecked("it uses the network")
    elif event in _PROGRAMS:
        contacts.unchecked("it runs another program")


def _use(flags: int) -> Use:
    if flags & os.O_RDWR and not flags & os.O_TRUNC:
        return "either"
    if flags & os.O_APPEND:
        return "append"
    return "write" if flags & (os.O_WRONLY | os.O_RDWR) else "read"


_NETWORK = {"socket.connect", "socket.sendto", "socket.getaddrinfo", "http.client.send"}
_PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"}
_CREATIONS = {"os.mkdir", "tempfile.mkstemp"}
_FILES = {"open", "os.rename", "sqlite3.connect"}
_LISTINGS = {"os.listdir", "os.scandir", "glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"}
_EVENTS = {"os.putenv", *_CREATIONS, *_FILES, *_LISTINGS, *_NETWORK, *_PROGRAMS}


@functools.cache
def _add_audit_hook() -> None:
    """It cannot be taken out again, so it is added late and returns early."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and (frame := sys._getframe().f_back):
            _audited(event, arguments, frame)

    sys.addaudithook(hook)


@noting
def _read_variable(contacts: Contacts, name: object, frame: FrameType) -> None:
    if isinstance(name, str | bytes) and _is_the_users_own(frame):
        contacts.read_variable(os.fsdecode(name))


@noting
def _looked_at(contacts: Contacts, path: object, frame: FrameType) -> None:
    if isinstance(path, str | bytes | os.PathLike) and _is_the_users_own(frame):
        calls = [caller.f_code.co_name for _, caller in _callers(frame)]
        asked = calls[-1] if calls else "stat"
        if asked in _PRESENCE or asked in ("stat", "getsize", "getmtime", "getctime"):
            contacts.look("exists" if asked in _PRESENCE else "stat", os.fsdecode(path))


def replace_attribute(undo: ExitStack, owner: object, name: str, value: object) -> None:
    undo.callback(setattr, owner, name, vars(owner)[name])
    setattr(owner, name, value)


@contextmanager
def _watch() -> Iterator[None]:
    """Reading a variable and asking after a file raise no audit event, so they are wrapped."""
    _add_audit_hook()
    variables = type(os.environ)
    get_variable, list_variables, stat = variables.__getitem__, variables.__iter__, os.stat

    def watched_variable(environment: Any, name: Any) -> Any:
        _read_variable(name, sys._getframe().f_back)
        return get_variable(environment, name)

    def watched_names(environment: Any) -> Any:
        _read_variable(ALL_VARIABLES, sys._getframe().f_back)
        return list_variables(environment)

    @functools.wraps(stat)
    def watched_stat(path: Any, **options: Any) -> os.stat_result:
        _looked_at(path, sys._getframe().f_back)
        return stat(path, **options)

    with ExitStack() as undo:
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if stat in supported:
                supported.add(watched_stat)
                undo.callback(supported.discard, watched_stat)
        replace_attribute(undo, variables, "__getitem__", watched_variable)
        replace_attribute(undo, variables, "__iter__", watched_names)
        replace_attribute(undo, os, "stat", watched_stat)
        yield


watching = Shared(_watch)
