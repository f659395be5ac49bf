"""Keeps out of a module the secrets that were typed into the kernel's environment.

The cell that set one is often deleted straight away, and the module is meant to be shared.
"""

import ast
import os
import re
from collections.abc import Iterator, Sequence

from rivers.fingerprints.secrets import holds_secret
from rivers_jupyter.notebook.statements import Statement

# A statement that reads anything else gets the value from somewhere that the module can reach too.
_BY_HAND = {"os", "environ", "dict", "get_ipython", "getpass", "input"}
# By subscript, keyword, dict, method, `del` or `%env`, each as `ast.unparse` spells it.
_CHANGED = re.compile(
    r"""(\w+)(?:'\] = |=|': )|(?:setdefault\(|pop\(|del [\w.]+\[|env', )['"](\w+)"""
)


def withhold_secrets(statements: Sequence[Statement]) -> tuple[list[Statement], dict[str, str]]:
    """The statements that may be written, and the variables that the others left set."""
    changes = {statement: _variables_changed(statement) for statement in statements}
    secret: set[str] = set()
    for statement, names in changes.items():
        secret.update(secrets_spelt_in(statement.node) if names else ())
        secret.update(name for name in names if holds_secret(name, os.environ.get(name, "")))
    kept = [statement for statement, names in changes.items() if secret.isdisjoint(names)]
    withheld = (
        name for names in changes.values() if not secret.isdisjoint(names) for name in names
    )
    return kept, {name: os.environ[name] for name in withheld if os.environ.get(name)}


def _variables_changed(statement: Statement) -> list[str]:
    if statement.binds or not statement.reads <= _BY_HAND:
        return []
    return ["".join(match) for match in _CHANGED.findall(ast.unparse(statement.node))]


def secrets_spelt_in(code: ast.AST) -> Iterator[str]:
    """The names that are given a secret as a literal."""
    for name, value in (pair for node in ast.walk(code) for pair in _named_values(node)):
        match value:
            case ast.Constant(str(text)) if holds_secret(name, text):
                yield name
            case ast.Call(ast.Name("SecretStr") | ast.Attribute(_, "SecretStr"), [ast.Constant()]):
                yield name


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    match node:
        case ast.Assign(targets, value):
            yield from ((_name(target), value) for target in targets)
        case ast.AnnAssign(target, _, given):
            yield _name(target), given
        case ast.keyword(name, value):
            yield name or "", value
        case ast.Dict(keys, values):
            yield from zip(map(_name, keys), values, strict=True)
        case ast.Call(_, [ast.Constant(str(name)), value]):  # As in `setdefault`.
            yield name, value
        case ast.Call(_, [value, *_]):
            yield "a URL", value


def _name(node: ast.expr | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(_, key):
            return _name(key)
    return ""
