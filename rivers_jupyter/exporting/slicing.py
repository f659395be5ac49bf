"""Finds the statements that made some names what they are, and puts them in a working order.

Each statement depends on those that gave its names their values at the time. Running a cell again
with nothing changed gives statements that count as the same ones.
"""

import ast
import builtins
import heapq
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from rivers import Hook
from rivers.definitions.record import Declared
from rivers.exceptions import ConfigurationError
from rivers.spelling import clipped
from rivers_jupyter.notebook.changes import changed_by
from rivers_jupyter.notebook.members import is_asset_class
from rivers_jupyter.notebook.statements import DEFINITIONS, IMPORTS, Statement

_MAY_NOT_BIND = (ast.If, ast.For, ast.While)


@dataclass(eq=False)
class Piece:
    statement: Statement
    needs: dict[str, "Piece"]
    """For each name that it reads: the last piece to have bound or changed it by then."""
    place: int
    """Where its name first appeared, which is where a reader expects it."""
    turn: int
    changes: set[str] = field(default_factory=set)
    wanted_for: set[str] = field(default_factory=set)


class Slicer:
    def __init__(
        self,
        statements: Sequence[Statement],
        namespace: Mapping[str, Any],
        covered: Collection[str],
    ) -> None:
        """`covered` names are still assets, though a load has since been assigned to them."""
        self._namespace = namespace
        self._last: dict[str, Piece] = {}
        self._effects: dict[Piece, None] = {}
        """Changes to modules, such as a seed or an option."""
        self._star_imports = [
            str(each.node.module)
            for each in statements
            if isinstance(each.node, ast.ImportFrom) and each.node.names[0].name == "*"
        ]
        known: dict[tuple[object, ...], Piece] = {}
        places: dict[object, int] = {}
        for turn, statement in enumerate(statements):
            if statement.needs_ipython and (statement.binds <= {*covered}):
                continue
            needs, changes = self._needs(statement), changed_by(statement, namespace)
            on_modules = {n for n in changes if self._is_library(n)}
            is_single = isinstance(statement.node, IMPORTS) or (on_modules and not statement.binds)
            identity = (
                statement.shape,
                *(() if is_single else sorted(needs.items(), key=lambda n: n[0])),
            )
            names: Collection[object] = statement.binds or changes - on_modules or [statement.shape]
            place = min(places.setdefault(name, turn) for name in names)
            piece = known.setdefault(identity, Piece(statement, needs, place, turn, changes))
            piece.needs, piece.turn = needs, turn
            if "#" in statement.text or "#" not in piece.statement.text:
                piece.statement = statement
            if on_modules:
                self._effects[piece] = None
            for name in statement.binds | (changes & self._last.keys() - on_modules):
                self._last[name] = piece

    def _is_library(self, name: str) -> bool:
        last = self._last.get(name)
        return bool(last and isinstance(last.statement.node, IMPORTS))

    def _needs(self, statement: Statement) -> dict[str, Piece]:
        names = set(statement.reads)
        if isinstance(statement.node, _MAY_NOT_BIND):
            names |= {name for name in statement.binds if not isinstance(statement.node, ast.For)}
        # A function that is called now reads its globals now.
        todo, seen = [*statement.calls], set(statement.calls)
        while todo:
            piece = self._last.get(todo.pop())
            later = piece.statement.reads_later - seen if piece else set()
            seen |= later
            names |= later
            todo += later
        return {name: self._last[name] for name in names if name in self._last}

    def _as_it_stands(self, name: str, then: Piece, reader: Piece) -> Piece:
        """Assets follow a redefined base or hook, so its earlier version is of no use."""
        now, value = self._last[name], self._namespace.get(name)
        is_followed = is_asset_class(value) or isinstance(value, Hook | Declared | ModuleType)
        is_redefined = isinstance(then.statement.node, DEFINITIONS) or isinstance(value, Hook)
        is_own = name in reader.statement.binds | reader.changes
        is_version = now.statement.binds >= {name} and name not in now.needs
        return now if is_followed and is_redefined and is_version and not is_own else then

    def pieces_for(self, names: Iterable[str]) -> list[Piece]:
        chosen: dict[Piece, None] = {}
        todo = [(name, self._final(name)) for name in names]
        effects = dict(self._effects)
        while todo or (todo := self._effects_due(effects, chosen)):
            name, piece = todo.pop()
            if piece is None:
                continue
            piece.wanted_for.add(name)
            if piece in chosen:
                continue
            chosen[piece], statement = None, piece.statement
            if statement.needs_ipython:
                raise ConfigurationError(
                    f"Cannot export `{name}`: it comes from a magic or a shell command, in cell "
                    f"In[{statement.cell}]. Make it an asset, or compute it in plain Python."
                )
            piece.needs = {n: self._as_it_stands(n, p, piece) for n, p in piece.needs.items()}
            todo += piece.needs.items()
            unbound = statement.reads - piece.needs.keys() - statement.binds
            todo += [(n, self._final(n)) for n in statement.reads_later | unbound]
        return _in_order(chosen)

    def _effects_due(
        self, effects: dict[Piece, None], chosen: Collection[Piece]
    ) -> list[tuple[str, Piece | None]]:
        """Those on a module that is used, and those that any code may feel."""
        used = {name for piece in chosen for name in piece.wanted_for} | {
            "os",
            "sys",
            "load_dotenv",
        }
        due = [piece for piece in effects if not used.isdisjoint(piece.changes)]
        for piece in due:
            del effects[piece]
        return [(clipped(piece.statement.text, 40), piece) for piece in due]

    def _final(self, name: str) -> Piece | None:
        is_given = name.startswith("__") or name == "open"  # IPython puts its own `open` there.
        if name not in self._last and name in self._namespace and not is_given:
            self._last[name] = self._from_a_star_import(name)
        return self._last.get(name)

    def _from_a_star_import(self, name: str) -> Piece:
        value = self._namespace[name]
        for module in self._star_imports:
            if getattr(sys.modules.get(module), name, builtins) is value:
                node = ast.parse(f"from {module} import {name}").body[0]
                return Piece(Statement(node, 0, "", {name}), {}, 0, 0)
        raise ConfigurationError(
            f"Cannot export `{name}`: no statement in a cell assigns it. Assign it in one."
        )


def _in_order(pieces: Collection[Piece]) -> list[Piece]:
    """As they first appeared, except that each comes after what it needs, and before the next
    version of that.
    """
    after: defaultdict[Piece, set[Piece]] = defaultdict(set)
    versions: defaultdict[str, list[Piece]] = defaultdict(list)
    by_turn = sorted(pieces, key=lambda piece: piece.turn)
    for piece in by_turn:
        for name in piece.statement.binds | piece.changes:
            after[piece].update(versions[name][-1:])
            versions[name].append(piece)
    for piece in pieces:
        for name, needed in piece.needs.items():
            after[piece].add(needed)
            for later in versions[name]:
                if later.turn > max(needed.turn, piece.turn):
                    after[later].add(piece)
    followers: defaultdict[Piece, list[Piece]] = defaultdict(list)
    for piece in pieces:
        after[piece].discard(piece)
        for first in after[piece]:
            followers[first].append(piece)
    ready = sorted((p.place, n, p) for n, p in enumerate(by_turn) if not after[p])
    number, ordered = {piece: n for n, piece in enumerate(by_turn)}, []
    while ready:
        ordered.append(piece := heapq.heappop(ready)[2])
        for follower in followers[piece]:
            after[follower].remove(piece)
            if not after[follower]:
                heapq.heappush(ready, (follower.place, number[follower], follower))
    return ordered if len(ordered) == len(pieces) else by_turn
