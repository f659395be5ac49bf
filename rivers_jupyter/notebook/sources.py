"""The source of a definition. `inspect` cannot find a class that a cell defined."""

import ast
import inspect
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rivers.definitions.class_form import user_classes
from rivers.definitions.record import Definition
from rivers.fingerprints.secrets import blanked, secrets_in, without_secret_literals
from rivers.pickling.sources import place_of


def _in_cells(cls: type, cells: Sequence[str]) -> tuple[str, str] | None:
    opening = re.compile(rf"^\s*class {re.escape(cls.__name__)}\b", re.M)
    for number in reversed(range(len(cells))):
        if opening.search(cells[number]):
            # Magics are not Python, and hold no part of a class.
            source = re.sub(r"(?m)^(\s*)(\w+\s*=\s*)?[%!].*", r"\1pass", cells[number])
            with suppress(SyntaxError):
                for node in reversed(list(ast.walk(ast.parse(source)))):
                    if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
                        first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
                        lines = cells[number].splitlines()[first - 1 : node.end_lineno]
                        return f"Cell In[{number}]", "\n".join(lines)
    return None


def _source(code: Any, cells: Sequence[str]) -> tuple[str, str] | None:
    if isinstance(code, type) and code.__module__ == "__main__":
        return _in_cells(code, cells)
    with suppress(OSError, TypeError):
        return place_of(inspect.getfile(inspect.unwrap(code))), inspect.getsource(code)
    return None


def sources_of(definition: Definition, cells: Sequence[str]) -> list[tuple[str, str]]:
    """Its class and that class's bases, or its function. Each comes after its place."""
    cls, secrets = definition.source_class, secrets_in(())
    found = (_source(code, cells) for code in (user_classes(cls) if cls else [definition.verb]))
    return [
        (place, without_secret_literals(blanked(textwrap.dedent(source), secrets)))
        for place, source in filter(None, found)
    ]
