"""Makes what people call in cells work in a worker, which has no kernel."""

import builtins
import importlib
import sys
from collections.abc import Collection
from contextlib import suppress
from types import ModuleType
from typing import Any

from rivers.steps.scope import Scope


class _DisplayHandle:
    """A worker cannot redraw what it has shown, so an update is shown after it."""

    def update(self, value: object, **_: Any) -> None:
        display(value)

    display = update


def display(*values: object, display_id: object = None, **_: Any) -> _DisplayHandle | None:
    if scope := Scope.current():
        for value in values:
            scope.display(value)
    return _DisplayHandle() if display_id else None


def adopt_habits(libraries: Collection[str]) -> None:
    """Before a step's code is loaded, so that the names which it imported lead here."""
    vars(builtins)["display"] = display
    with suppress(ImportError):
        if "IPython" in libraries or "IPython" in sys.modules:
            for module in ("IPython.display", "IPython.core.display_functions"):
                vars(importlib.import_module(module))["display"] = display
        if "tqdm" in libraries and "tqdm.notebook" not in sys.modules:
            # Its widget needs a browser. The text bar is drawn live in the run view.
            text, stand_in = importlib.import_module("tqdm.std"), ModuleType("tqdm.notebook")
            vars(stand_in).update(tqdm=text.tqdm, tqdm_notebook=text.tqdm)
            vars(stand_in).update(trange=text.trange, tnrange=text.trange)
            sys.modules["tqdm.notebook"] = vars(sys.modules["tqdm"])["notebook"] = stand_in
