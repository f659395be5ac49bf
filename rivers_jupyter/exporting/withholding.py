"""Keeps out of a module the secrets that were typed into the kernel's environment.

The cell that set one is often deleted straight away, and the module is meant to be shared.
"""

import ast
import re
from collections.abc import Iterable

from rivers.fingerprints.secrets import secret_variables
from rivers_jupyter.notebook.statements import Statement

# A statement that reads anything else gets the value from somewhere that the module can reach too.
_BY_HAND = {"os", "environ", "get_ipython", "getpass", "input"}
# By subscript, keyword, dict, `setdefault` or `%env`, each as `ast.unparse` spells it.
_SET = re.compile(r"\w+(?='\] = |=|': )|(?<=setdefault\(')\w+|(?<=env', ['\"])\w+")


def withhold_secrets(statements: Iterable[Statement]) -> tuple[list[Statement], dict[str, str]]:
    """The statements that may be written, and the variables that the others set."""
    secrets = secret_variables()
    kept: list[Statement] = []
    withheld: dict[str, str] = {}
    for statement in statements:
        is_by_hand = not statement.binds and statement.reads <= _BY_HAND
        named = _SET.findall(ast.unparse(statement.node)) if is_by_hand else []
        if own := {name: secrets[name] for name in named if name in secrets}:
            withheld |= own
        else:
            kept.append(statement)
    return kept, withheld
