"""The source of a definition. `inspect` cannot find a class that a cell defined."""

import ast
import inspect
import textwrap
from contextlib import suppress
from typing import Any

from rivers.definitions.class_form import user_classes
from rivers.definitions.record import Definition
from rivers.fingerprints.secrets import blanked, secrets_in, without_secret_literals
from rivers.pickling.sources import place_of
from rivers_jupyter.notebook.cells import Cells


def _in_cells(cls: type, cells: Cells) -> tuple[str, str] | None:
    for statement in reversed(cells.statements(having=f"class {cls.__name__}")):
        nodes = ast.walk(statement.node)
        if any(isinstance(node, ast.ClassDef) and node.name == cls.__name__ for node in nodes):
            return f"Cell In[{statement.cell}]", statement.text
    return None


def _source(code: Any, cells: Cells) -> tuple[str, str] | None:
    if isinstance(code, type) and code.__module__ == "__main__":
        return _in_cells(code, cells)
    with suppress(OSError, TypeError):
        return place_of(inspect.getfile(inspect.unwrap(code))), inspect.getsource(code)
    return None


def sources_of(definition: Definition, cells: Cells) -> list[tuple[str, str]]:
    """Its class and that class's bases, or its function. Each comes after its place."""
    cls, secrets = definition.source_class, secrets_in(())
    found = (_source(code, cells) for code in (user_classes(cls) if cls else [definition.verb]))
    return [
        (place, without_secret_literals(blanked(textwrap.dedent(source), secrets)))
        for place, source in filter(None, found)
    ]
