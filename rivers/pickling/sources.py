"""What users call the places that their code came from."""

from collections.abc import Callable
from pathlib import Path

cell_names: dict[str, str] = {}
"""In a worker, by the filename in a cell's code: a name such as `Cell In[2]`."""
cell_namers: list[Callable[[str], str | None]] = [cell_names.get]
"""The last one is asked. In a kernel, the extension adds its own."""


def place_of(filename: str) -> str:
    if name := cell_namers[-1](filename):
        return name
    path = Path(filename)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else filename
