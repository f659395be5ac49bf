"""What a function or a class refers to. Shipping and fingerprints both follow these edges."""

import importlib.util
import io
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from rivers.definitions.record import Declared
from rivers.pickling.bytecode import HOLDS_STRINGS, CodeNames, names_in, strings_in
from rivers.pickling.origins import Origin, is_local, module_origin, namespace_origin

Namespace = dict[str, Any]

_WORD = re.compile(r"[^\W\d]\w*")
_AFTER_AT = re.compile(r"@([^\W\d]\w*)")
_AFTER_FROM = re.compile(r"""(?i)(?:\b(?:from|join|pivot|describe|summarize)\s|,)\s*["(]?(\w+)""")
_SQL = re.compile(r"(?i)\b(?:from|pivot|describe|summarize)\s")
_EVALUATORS = {"eval", "exec", "evaluate", "globals"}


def quoted_globals(
    namespace: Namespace, strings: Iterable[str], *, evaluated: bool = False
) -> Iterator[str]:
    """Globals that pandas (`@RATE`), SQL (`FROM frame`), a formula or `eval` would look up.

    Taking every word would tie `frame["x"]` to any global that happens to be named `x`.
    """
    for text in strings:
        if evaluated or "~" in text:
            yield from (name for name in _WORD.findall(text) if name in namespace)
        elif "@" in text:
            yield from (name for name in _AFTER_AT.findall(text) if name in namespace)
        yield from tables_named(namespace, text)


def tables_named(namespace: Namespace, query: str) -> Iterator[str]:
    names = _AFTER_FROM.findall(query) if _SQL.search(query) else ()
    return (name for name in names if name in namespace and _is_table(namespace[name]))


def _found_at_run_time(
    namespace: Namespace, words: frozenset[str], strings: list[str]
) -> Iterator[str]:
    """The globals that code could get hold of with a name that it builds, or with none."""
    if "globals" in words:
        pieces = tuple(text for text in strings if len(text) > 1 and text.isidentifier())
        public = {name: value for name, value in list(namespace.items()) if name[0] != "_"}
        named = [name for name in public if name.startswith(pieces) or name.endswith(pieces)]
        yield from named
        for name, value in public.items():
            is_own = type(value) is FunctionType and value.__globals__ is namespace
            if is_own or (not named and isinstance(value, int | float | str)):
                yield name
    if "__subclasses__" in words:
        for name, value in list(namespace.items()):
            if (
                isinstance(value, type)
                and value.__module__ == namespace["__name__"] == value.__mro__[-2].__module__
            ):
                yield name
    # A table's name may be put into a query from a string of its own.
    if not words.isdisjoint(("sql", "execute")) and any(map(_SQL.search, strings)):
        yield from (text for text in strings if text in namespace and _is_table(namespace[text]))


def _is_table(value: object) -> bool:
    library = type(value).__module__.partition(".")[0]
    return library in ("pandas", "polars", "pyarrow", "numpy", "duckdb", "_duckdb")


class Reach(NamedTuple):
    bindings: list[tuple[Namespace, str]]
    """The globals of the user's own that are read."""
    libraries: list[ModuleType]
    imports: list[str]
    """The libraries that the code imports for itself, which this process need not have loaded."""


_NOTHING = Reach([], [], [])


def reach_of(function: FunctionType) -> Reach:
    namespace, names = function.__globals__, names_in(function.__code__)
    is_sealed = not (names.globals or names.imports or names.strings or function.__closure__)
    if is_sealed or namespace_origin(namespace) is Origin.LIBRARY:
        return _NOTHING
    reach = Reach([], [], [])
    read = [name for name in names.globals if name in namespace]
    # IPython puts a wrapper there, which would set a notebook's steps apart from a script's.
    if "open" in read and getattr(namespace["open"], "__wrapped__", None) is io.open:
        read.remove("open")
    cells = list(closure_of(function).values())
    nearby = [function.__defaults__, function.__kwdefaults__, *cells, *map(namespace.get, read)]
    strings = [*names.strings, *(text for value in nearby for text in strings_in(value))]
    read += quoted_globals(namespace, strings, evaluated=not _EVALUATORS.isdisjoint(names.words))
    read += _found_at_run_time(namespace, names.words, strings)
    reach.bindings.extend((namespace, name) for name in dict.fromkeys(read))

    modules = [(namespace[name], name in names.passed) for name in read]
    modules += [(value, True) for value in cells]
    for name in names.imports:
        own = _import_own(name, namespace, names.words)
        modules += [(module, "getattr" in names.words) for module in own]
        if not own:
            reach.imports.append(name)
    if "sys.modules" in names.attributes or "__main__" in names.imports:
        reach.bindings.extend(_through_their_module(namespace, names, strings))
    opened: set[str] = set()
    for module, whole in modules:
        if isinstance(module, ModuleType):
            _open(
                module, None if whole or "__dict__" in names.words else names.words, reach, opened
            )
    return reach


def _through_their_module(
    namespace: Namespace, names: CodeNames, strings: list[str]
) -> Iterator[tuple[Namespace, str]]:
    """Globals that are read as in `sys.modules[__name__].RATE`."""
    meant = {*strings, *names.imports, "__name__" in names.globals and namespace.get("__name__")}
    for module in sorted(sys.modules.keys() & meant):
        if module_origin(module) is not Origin.LIBRARY:
            members = vars(sys.modules[module])
            read = {name for name in names.words & members.keys() if not name.startswith("__")}
            if "getattr" in names.words:
                read.update(_found_at_run_time(members, frozenset({"globals"}), strings))
            yield from ((members, name) for name in sorted(read))


def reach_of_class(cls: type) -> Reach:
    """The globals named in queries that a class keeps as attributes."""
    texts = [v for k, v in vars(cls).items() if k[:2] != "__" and isinstance(v, HOLDS_STRINGS)]
    if (
        not texts
        or cls.__module__ not in sys.modules
        or module_origin(cls.__module__) is Origin.LIBRARY
    ):
        return _NOTHING
    namespace = vars(sys.modules[cls.__module__])
    return Reach(
        [(namespace, name) for name in quoted_globals(namespace, strings_in(texts, 4))], [], []
    )


def reach_of_module(module: ModuleType) -> Reach:
    """For a module that is handed around, so that any part of it may be used."""
    reach = Reach([], [], [])
    _open(module, None, reach, set())
    return reach


def _import_own(name: str, namespace: Namespace, words: frozenset[str]) -> list[ModuleType]:
    """The user's own modules that an `import` inside a function could mean, loaded.

    Only a loaded module can be walked, and what a step reaches must not depend on what ran before.
    """
    spellings, found = [name], []
    for dots in (".", "..", "...") if namespace.get("__package__") else ():
        with suppress(ImportError):
            spellings.append(importlib.util.resolve_name(dots + name, namespace["__package__"]))
    for full_name in spellings:
        top = full_name.partition(".")[0]
        # If the import fails, the step will say so when it tries.
        with suppress(Exception):
            if is_local(top):
                found += [importlib.import_module(full_name), sys.modules[top]]
                for part in pkgutil.iter_modules(getattr(found[-2], "__path__", [])):
                    if part.name in words:
                        importlib.import_module(f"{full_name}.{part.name}")
    return found


def _open(module: ModuleType, words: frozenset[str] | None, reach: Reach, opened: set[str]) -> None:
    if module.__name__ in opened:
        return
    opened.add(module.__name__)
    members = vars(module)
    is_library = module_origin(module.__name__) is Origin.LIBRARY
    if is_library:
        reach.libraries.append(module)
    if words is None:
        names = [] if is_library else [name for name in members if not name.startswith("__")]
    else:
        names = sorted(name for name in words if name in members)
    for name in names:
        if not is_library:
            reach.bindings.append((members, name))
        if isinstance(members[name], ModuleType):
            _open(members[name], words, reach, opened)


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            values[name] = cell.cell_contents
    return values


def members_of(cls: type) -> dict[str, Any]:
    """A class's own attributes, less what Python makes anew and what only the caller uses."""
    left_out = {"_abc_impl", "__slotnames__"}
    if issubclass(cls, Declared):
        left_out |= {"hooks", "deps", "actions", "automation_condition"}
    return {
        name: value
        for name, value in vars(cls).items()
        if name not in left_out and type(value) not in (GetSetDescriptorType, MemberDescriptorType)
    }
