"""Tells a statement that changes a value in place from one that looks, or reaches outside.

An exported module repeats the first kind each time that it loads. Repeating `os.remove(...)` or
`connection.execute("DELETE ...")` would destroy data, so those are never taken for changes.
"""

import ast
import re
from collections.abc import Mapping
from types import ModuleType

from rivers_jupyter.notebook.statements import DEFINITIONS, Statement, as_it_runs, root_of

_ON_DATA = re.compile(
    r"(append|extend|insert|update|add|pop|remove|discard|clear|sort|reverse|set|fit|partial_fit"
    r"|seed|register|load)\w*"
)
_ON_CODE = re.compile(
    r"set_(\w*options?|\w*config|default\w*|theme|style|context|palette|seed)|seterr|setcontext"
    r"|setlocale|setrecursionlimit|(manual_)?seed\w*|use|rc|register\w*|load_dotenv|chdir"
    r"|basicConfig|\w*filter(warnings)?"
)
_OF_ARGUMENTS = ("setattr", "shuffle")


def changed_by(statement: Statement, namespace: Mapping[str, object]) -> set[str]:
    changed: list[ast.expr] = []
    for node in () if isinstance(statement.node, DEFINITIONS) else as_it_runs(statement.node):
        call = node.value if isinstance(node, ast.Expr | ast.Assign) else None
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            changed.append(node)
        elif isinstance(call, ast.Call):
            verb = getattr(call.func, "attr", getattr(call.func, "id", ""))
            if verb in _OF_ARGUMENTS and isinstance(node, ast.Expr):
                changed += call.args[:1]
            elif (isinstance(node, ast.Expr) or verb == "pop") and _acts(call, verb, namespace):
                changed.append(call.func)
    return set(filter(None, map(root_of, changed)))


def _acts(call: ast.Call, verb: str, namespace: Mapping[str, object]) -> bool:
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else call.func
    value = _value_of(receiver, namespace)
    if value is None:
        # It is the result of a call or an item, and counts as whatever that came from.
        value = namespace.get(root_of(receiver) or "")
    if isinstance(value, ModuleType | type) or (callable(value) and receiver is call.func):
        return bool(_ON_CODE.fullmatch(verb))
    is_in_place = _ON_DATA.fullmatch(verb) or any(k.arg == "inplace" for k in call.keywords)
    return bool(is_in_place) and not hasattr(type(value), "close")


def _value_of(node: ast.expr, namespace: Mapping[str, object]) -> object:
    if isinstance(node, ast.Attribute):
        return getattr(_value_of(node.value, namespace), "__dict__", {}).get(node.attr)
    return namespace.get(node.id) if isinstance(node, ast.Name) else None
