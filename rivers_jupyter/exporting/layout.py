"""Sets statements out as a person would: sorted imports first, and the usual blank lines."""

import ast
import itertools
import json
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rivers.pickling.origins import is_local
from rivers_jupyter.exporting.slicing import Piece
from rivers_jupyter.notebook.statements import DEFINITIONS, IMPORTS

_WIDTH = 88
_SURROUNDINGS = re.compile(r"sys\.path|environ|load_dotenv|chdir")


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def wrapped(opening: str, items: Sequence[str], closing: str, indent: str = "") -> str:
    """On one line if it fits, and else with a line for each item."""
    line = f"{opening}{', '.join(items)}{closing}"
    if len(indent + line) < _WIDTH and "\n" not in line:
        return line
    return "".join([opening, *(f"\n{indent}    {item}," for item in items), f"\n{indent}{closing}"])


def _section(module: str) -> int:
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return 0 if top == "__future__" else 1
    return 3 if top != "rivers" and is_local(top) else 2


def _kind_of_name(name: str) -> tuple[int, str]:
    return 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2, name.lower()


def import_blocks(imports: Iterable[tuple[str, str | None, str | None]]) -> list[str]:
    """From (module, name, alias), by section: the future, the standard library, others, local."""
    lines: defaultdict[int, list[tuple[tuple[object, ...], str]]] = defaultdict(list)
    taken: defaultdict[str, set[str]] = defaultdict(set)
    for module, name, alias in set(imports):
        ending = f" as {alias}" * bool(alias)
        if name is None:
            lines[_section(module)].append(((0, module.lower()), f"import {module}{ending}"))
        elif alias:
            line = f"from {module} import {name}{ending}"
            lines[_section(module)].append(((1, module.lower(), _kind_of_name(name)), line))
        else:
            taken[module].add(name)
    for module, names in taken.items():
        ordered = sorted(names, key=_kind_of_name)
        line = f"from {module} import {', '.join(ordered)}"
        line = line if len(line) <= _WIDTH else wrapped(f"from {module} import (", ordered, ")")
        lines[_section(module)].append(((1, module.lower(), _kind_of_name(ordered[0])), line))
    return ["\n".join(line for _, line in sorted(lines[n])) for n in sorted(lines)]


def imports_in(piece: Piece) -> Iterator[tuple[str, str | None, str | None]]:
    """Only the names that are used."""
    node = piece.statement.node
    for alias in node.names if isinstance(node, IMPORTS) else ():
        if (alias.asname or alias.name.partition(".")[0]) in piece.wanted_for:
            is_from = isinstance(node, ast.ImportFrom)
            module = str(getattr(node, "module", alias.name))
            yield module, alias.name if is_from else None, alias.asname


def module_text(
    summary: str,
    pieces: Sequence[Piece],
    more_imports: Iterable[tuple[str, str | None, str | None]],
    settings: str,
    ending: str,
) -> str:
    settled = min(
        (p.place for p in pieces if _SURROUNDINGS.search(p.statement.text) and p.changes),
        default=math.inf,
    )
    # `import a.b` beside `import a` is no second meaning of `a`.
    bound = Counter(
        name
        for piece in pieces
        if not isinstance(piece.statement.node, ast.Import)
        for name in piece.statement.binds & piece.wanted_for
    )
    early, listed = [*more_imports], []
    for piece in pieces:
        statement, imports = piece.statement, [*imports_in(piece)]
        # An import stays in its place if what it gives depends on what came before it.
        is_late = piece.place > settled and any(
            _section(module) > 1 and module != "rivers" for module, *_ in imports
        )
        if not isinstance(statement.node, IMPORTS):
            listed.append((statement.text, isinstance(statement.node, DEFINITIONS), statement.cell))
        elif is_late or any(bound[name] > 1 for name in piece.wanted_for):
            listed += [(block, False, statement.cell) for block in import_blocks(imports)]
        else:
            early += imports
    parts = [(text, False, -1) for text in (f'"""{summary}"""', *import_blocks(early))]
    parts += [(settings, False, -1), *listed, (ending, False, -1)]
    text = parts[0][0]
    for (_, was_block, cell), (part, is_block, own_cell) in itertools.pairwise(parts):
        is_apart = cell != own_cell or cell < 0 or part.startswith("#")
        text += "\n" * (3 if was_block or is_block else 2 if is_apart else 1) + part
    return text + "\n"
