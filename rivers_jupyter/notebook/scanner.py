"""Follows which definitions the cells of a notebook have bound, and which cell bound each."""

import sys
from collections.abc import Iterable
from typing import Any

from rivers.definitions.hooks import Hook
from rivers.definitions.jobs import Job
from rivers.definitions.record import Declared
from rivers.definitions.triggers import Trigger
from rivers.partitions.definitions import PartitionsDefinition

_WATCHED = (type, Declared, Job, Hook, Trigger, PartitionsDefinition)


class Scanner:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._seen: dict[str, Any] = {}
        self.live: dict[str, Any] = {}
        """By variable: the classes, assets, tasks, jobs, hooks, handlers and partitions."""
        self._cells: dict[str, str | None] = {}
        self._retired: dict[int, object] = {}
        """Objects that lost their own name. An alias to one must not bring it back."""
        self._cell: str | None = None
        self._unconfirmed: set[str] = set()
        self._has_changed = False
        self.covered: set[str] = set()
        self._loaded: dict[str, int] = {}

    def note_load(self, name: str, value: object) -> None:
        """`orders = %rivers load orders` is too natural to cost a decorated function its place."""
        self._loaded[name] = id(value)

    def begin_cell(self, cell: str | None, deleted: Iterable[str]) -> None:
        gone = set(deleted)
        self._retire([name for name, owner in self._cells.items() if owner in gone])
        self._cell = cell
        self._unconfirmed = {name for name, owner in self._cells.items() if cell and owner == cell}

    def scan(self, *, cell_succeeded: bool) -> bool:
        """Whether anything has changed since the last scan."""
        now = {
            name: value
            for name, value in self._namespace.items()
            if issubclass(type(value), _WATCHED) or hasattr(type(value), "handle_output")
            if not (str(name).startswith("_") and getattr(value, "__name__", None) != name)
        }
        for name, identity in self._loaded.items():
            if name in self.live and id(self._namespace.get(name)) == identity:
                self.covered.add(name)
        self._loaded.clear()
        self.covered = {n for n in self.covered if n in self._namespace and n not in now}
        now |= {name: self.live[name] for name in self.covered if name in self.live}
        self._retire([name for name, value in self.live.items() if now.get(name) is not value])
        new = [name for name, value in now.items() if self._seen.get(name) is not value]
        if new:
            self._admit(new, now)
        # The cell made these last time and not this time: they were renamed or taken out.
        if cell_succeeded:
            self._retire(self._unconfirmed)
        self._seen = now
        self._retired = {id(value): value for value in now.values() if id(value) in self._retired}
        has_changed, self._has_changed = self._has_changed, False
        return has_changed

    def _admit(self, names: list[str], now: dict[str, Any]) -> None:
        held = {id(value) for value in self.live.values()}
        for name in sorted(names, key=lambda name: _own_name(now[name]) != name):
            value = now[name]
            is_alias = id(value) in held or (
                id(value) in self._retired and _own_name(value) != name
            )
            if not is_alias and not _is_imported(name, value):
                held.add(id(value))
                self.live[name], self._cells[name] = value, self._cell
                self._has_changed = True

    def _retire(self, names: Iterable[str]) -> None:
        for name in list(names):
            value = self.live.pop(name)
            self._retired[id(value)] = value
            del self._cells[name]
            self._unconfirmed.discard(name)
            self._has_changed = True


def _maker(value: Any) -> Any:
    if isinstance(value, Declared):
        return value.definition.verb
    return value.func if isinstance(value, Hook) else value


def _own_name(value: Any) -> str | None:
    return getattr(_maker(value), "__name__", None)


def _is_imported(name: str, value: Any) -> bool:
    """What a cell makes by calling an imported factory is not imported: no module holds it."""
    if (
        isinstance(value, type | Declared | Hook)
        and getattr(_maker(value), "__module__", "") == "__main__"
    ):
        return False
    names = {name, _own_name(value) or getattr(value, "name", name)}
    return any(
        getattr(module, "__dict__", {}).get(known) is value
        for module_name, module in list(sys.modules.items())
        if module_name not in ("__main__", "__mp_main__")
        for known in names
    )
