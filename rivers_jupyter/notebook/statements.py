"""The top-level statements of a cell, with the names that each binds and reads."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType

from rivers.pickling.bytecode import instructions, names_in

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
# These only wrap Python that binds names as it would without them.
_WRAPPERS = re.compile(r"(?m)\A\s*%%(?:rivers|time|capture|prun)\b.*|^([ \t]*)%time[ \t]+")


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    cell: int
    text: str
    """With the comments above it."""
    binds: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    """As it runs."""
    reads_later: set[str] = field(default_factory=set)
    """When a function that it defines is called."""

    @cached_property
    def shape(self) -> str:
        return ast.dump(self.node)

    @property
    def needs_ipython(self) -> bool:
        return "get_ipython" in self.reads | self.reads_later

    @cached_property
    def calls(self) -> set[str]:
        called = [node.func for node in as_it_runs(self.node) if isinstance(node, ast.Call)]
        called += [
            each for node in as_it_runs(self.node) for each in getattr(node, "decorator_list", ())
        ]
        return set(filter(None, map(root_of, called)))


def root_of(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def as_it_runs(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and not (is_function and name == "body"):
                yield from as_it_runs(child)


def _note_names(statement: Statement, code: CodeType, *, is_top: bool) -> None:
    stored: set[str] = set()
    for _, operation, operand in instructions(code):
        if operation in ("STORE_NAME", "STORE_GLOBAL"):
            stored.add(str(operand))
        elif operation.startswith(("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_G")):
            statement.reads.update({str(operand)} - stored)
        elif isinstance(operand, CodeType):
            runs_now = operand.co_name.startswith("<") and operand.co_name != "<lambda>"
            if runs_now or not operand.co_flags & inspect.CO_OPTIMIZED:
                _note_names(statement, operand, is_top=False)
            else:
                statement.reads_later.update(names_in(operand).globals)
    if is_top:
        statement.binds = stored
        if isinstance(statement.node, ast.For | ast.While | ast.With | ast.If | ast.Try):
            # A comprehension in a loop reads the loop's own variable.
            statement.reads -= {n for n in stored if not _is_read_first(code, n)}


def _is_read_first(code: CodeType, name: str) -> bool:
    uses = (op for _, op, operand in instructions(code) if operand == name and op.endswith("_NAME"))
    return next(uses, "") == "LOAD_NAME"


def _text(lines: list[str], node: ast.stmt, floor: int, *, shares_a_line: bool) -> str:
    if shares_a_line:
        return ast.unparse(node)
    first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))]) - 1
    above = [line for line in lines[floor:first] if line.startswith("#")]
    return "\n".join([*above, *lines[first : node.end_lineno]]).rstrip()


def statements_in(source: str, cell: int, transform: Callable[[str], str]) -> list[Statement]:
    """`transform` turns IPython's syntax into Python. A cell that is neither has no statements."""
    plain = _WRAPPERS.sub(lambda match: match[1] or "", source.replace("\r\n", "\n"))
    python = transform(plain)
    found, lines = [], python.split("\n")
    with suppress(SyntaxError, ValueError):
        body = ast.parse(python).body
        for before, node, after in zip([None, *body], body, [*body[1:], None], strict=False):
            floor = (before and before.end_lineno) or 0
            is_shared = floor == node.lineno or bool(after and after.lineno == node.end_lineno)
            statement = Statement(node, cell, _text(lines, node, floor, shares_a_line=is_shared))
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            code = compile(ast.Module([node], []), "", "exec", flags, dont_inherit=True)
            _note_names(statement, code, is_top=True)
            for part in ast.walk(node):
                for hint in (getattr(part, "annotation", None), getattr(part, "returns", None)):
                    if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
                        statement.reads_later.update(re.findall(r"(?<![.\w])\w+", hint.value))
            found.append(statement)
    return found
