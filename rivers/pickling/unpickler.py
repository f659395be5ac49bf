"""Loads the pickles that pass between processes for every step."""

import io
import pickle
from typing import Any

_ours: dict[tuple[str, str], Any] = {}


class Unpickler(pickle.Unpickler):
    """Remembers our own classes, which take longer to import again than a message does to read."""

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content))

    def find_class(self, module: str, name: str) -> Any:
        if found := _ours.get((module, name)):
            return found
        found = super().find_class(module, name)
        if module.startswith(("rivers.", "cloudpickle.")) or module == "builtins":
            _ours[module, name] = found
        return found
