"""Loads a file that defines a repository.

It is loaded as `__main__`, where a notebook's definitions also live. So both have the same
fingerprints, and each can load the other's stored instances of a class.
"""

import ast
import linecache
import sys
from pathlib import Path

from rivers.exceptions import ConfigurationError
from rivers.repository.repository import CodeRepository

PIPELINE_NAME, STORE_FOLDER, STORE_LIMIT = "__pipeline__", "__store__", "__store_limit__"


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) in (
        "__name__ == '__main__'",
        "'__main__' == __name__",
    )


def load_script(path: Path) -> CodeRepository:
    """Its `if __name__ == "__main__":` block is left out."""
    module, namespace = ast.parse(path.read_bytes(), str(path)), vars(sys.modules["__main__"])
    module.body = [
        kept
        for statement in module.body
        for kept in (statement.orelse if _is_main_guard(statement) else [statement])  # type: ignore[attr-defined]
    ]
    # With no time stamp, the lines stay those of the code that runs, and go to workers with it.
    lines = linecache.getlines(str(path))
    linecache.cache[str(path)] = sum(map(len, lines)), None, lines, str(path)
    namespace["__file__"] = str(path)
    exec(compile(module, str(path), "exec", dont_inherit=True), namespace)
    found = {id(v): name for name, v in namespace.items() if isinstance(v, CodeRepository)}
    names = ["repo"] if isinstance(namespace.get("repo"), CodeRepository) else [*found.values()]
    if len(names) != 1:
        raise ConfigurationError(
            f"{path.name} has {len(names) or 'no'} CodeRepository objects. End it with "
            "`repo = rs.CodeRepository(assets=[...])`."
        )
    repo: CodeRepository = namespace[names[0]]
    return repo
