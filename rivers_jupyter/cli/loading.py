"""Fills a workspace from a notebook or a module, with no Jupyter server."""

import ast
import json
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from rivers.definitions.record import Declared
from rivers.exceptions import ConfigurationError, RiversError
from rivers.repository.script import PIPELINE_NAME, STORE_FOLDER, STORE_LIMIT, load_script
from rivers.steps.failures import error_message
from rivers_jupyter.commands.parser import split
from rivers_jupyter.notebook.changes import changed_by
from rivers_jupyter.notebook.statements import DEFINITIONS, Statement, statements_in
from rivers_jupyter.workspace import Workspace

SKIP_TAG = "rivers-skip"
_DEFINING = ("config", "register", "unregister")


class Shell(InteractiveShell):
    """It has no screen, and leaves errors to whoever ran the cell."""

    def enable_gui(self, gui: object = None) -> None:
        pass

    def enable_matplotlib(self, gui: object = None) -> tuple[None, str]:
        return None, "agg"

    def showtraceback(self, *_: Any, **__: Any) -> None:
        pass

    showsyntaxerror = showindentationerror = show_usage_error = showtraceback


def _one_line(place: str, error: BaseException, offset: int = 0) -> ConfigurationError:
    line, text = _users_line(error), error_message(error)
    if isinstance(error, SyntaxError) and line is None:
        line, text = error.lineno, f"SyntaxError: {error.msg}"
    line = line and line + offset
    return ConfigurationError(f"{place}{f', line {line}' * bool(line)}: {' '.join(text.split())}")


def _users_line(error: BaseException) -> int | None:
    frames = traceback.walk_tb(error.__traceback__)
    own = (n for frame, n in frames if frame.f_globals is vars(sys.modules["__main__"]))
    return next(own, None)


def load_module(path: Path, workspace: Workspace) -> None:
    try:
        repo = load_script(path)
    except (Exception, SystemExit) as error:
        is_named = isinstance(error, RiversError) and _users_line(error) is None
        raise error if is_named else _one_line(path.name, error) from None
    namespace, settings = vars(sys.modules["__main__"]), {}
    if (storage := repo.bound_storage) and storage.store.is_lasting:
        store = storage.store
        settings = {"pipeline": store.pipeline, "store": store.folder, "store_limit": store.limit}
    named = {"pipeline": PIPELINE_NAME, "store": STORE_FOLDER, "store_limit": STORE_LIMIT}
    for key, name in named.items():
        settings |= {key: namespace[name]} if name in namespace else {}
    workspace.config(auto_register=False, **settings)
    workspace.register(repo)


def _code_cells(path: Path) -> list[tuple[int, str]]:
    """Each with its place among all the cells, from 1."""
    try:
        return [
            (number, "".join(cell["source"]).replace("\r\n", "\n"))
            for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1)
            if cell["cell_type"] == "code"
            and SKIP_TAG not in cell.get("metadata", {}).get("tags", ())
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        detail = f" ({error})" * isinstance(error, ValueError)
        raise ConfigurationError(
            f"{path.name} is not a notebook{detail}. Open it in Jupyter, and save it again."
        ) from None


def _needs_a_command(statement: Statement, lacking: set[str]) -> bool:
    """Whether it uses what a command gives, itself or through a name. Only running one is fine."""
    calls = (node for node in ast.walk(statement.node) if isinstance(node, ast.Call))
    alone = {id(node.value) for node in ast.walk(statement.node) if isinstance(node, ast.Expr)}
    return not lacking.isdisjoint(statement.reads) or any(
        getattr(call.func, "attr", "") == "run_line_magic"
        and getattr(call.args[0], "value", "") == "rivers"
        and id(call) not in alone
        for call in calls
    )


def _only_definitions(shell: InteractiveShell) -> None:
    magic = shell.find_line_magic("rivers")

    def rivers(line: str) -> None:
        if magic and split(line)[:1] in ([name] for name in _DEFINING):
            magic(line)

    vars(rivers)["_ipython_magic_no_var_expand"] = True
    shell.register_magic_function(rivers, "line")


def _what_defines(
    statements: list[Statement], lacking: set[str], namespace: dict[str, Any], place: str
) -> str:
    """Of a cell that cannot run whole. Its calls might overwrite a file with half a result."""
    source = ""
    for statement in statements:
        changes, node = changed_by(statement, namespace), statement.node
        is_unmet = _needs_a_command(statement, lacking)
        if is_unmet and isinstance(node, DEFINITIONS):
            raise ConfigurationError(
                f"{place}: {node.name} needs the value of a %rivers command, and those do not run "
                "here. Take the value as a parameter, or tag the cell rivers-skip."
            )
        is_plain = isinstance(node, DEFINITIONS) or statement.calls <= {"rs", "rivers"}
        if is_plain and not is_unmet:
            gap = (node.end_lineno or 0) - len(f"{source}{statement.text}".split("\n"))
            source += "\n" * gap + f"{statement.text}\n"
            lacking -= statement.binds
            continue
        # An earlier value under one of its names must not pass for the one that it would give.
        for name in statement.binds | changes:
            value = namespace.get(name)
            if not isinstance(value, ModuleType):
                lacking.add(name)
            if not isinstance(value, Declared | type | ModuleType):
                namespace.pop(name, None)
    return source


def load_notebook(path: Path, shell: InteractiveShell) -> None:
    _only_definitions(shell)
    lacking = {"_"}  # No cell's value is kept.
    for number, source in _code_cells(path):
        if source.lstrip().startswith("%%rivers"):
            source = f"# {source.lstrip()}"
        statements = statements_in(source, number, shell.transform_cell)
        unmet, bound = False, set[str]()
        for statement in statements:
            unmet |= _needs_a_command(statement, lacking - bound)
            bound |= statement.binds
        if unmet:
            place = f"{path.name}, cell {number}"
            source = _what_defines(statements, lacking, shell.user_ns, place)
            part = ", but for its definitions" * bool(source)
            print(
                f"Skipped cell {number}, which needs the value of a %rivers command{part}.",
                file=sys.stderr,
            )
        else:
            lacking -= bound
        result = shell.run_cell(source, store_history=True, cell_id=str(number))
        if error := result.error_before_exec or result.error_in_exec:
            if isinstance(error, KeyboardInterrupt):
                raise error
            # IPython drops the blank lines at the start of a cell before it numbers the rest.
            dropped = len(source) - len(source.lstrip("\n"))
            raise _one_line(f"{path.name}, cell {number}", error, dropped)
