"""What users call the places that their code came from."""

from pathlib import Path

cell_names: dict[str, str] = {}
"""By the filename in a cell's code: a name such as `Cell In[2]`. The extension fills it."""


def place_of(filename: str) -> str:
    if filename in cell_names:
        return cell_names[filename]
    path = Path(filename)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else filename
