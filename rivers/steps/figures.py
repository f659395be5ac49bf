"""Shows the figures that a step leaves open, as a notebook does at the end of a cell."""

import sys
from collections.abc import Collection

from rivers.steps.previews import figure_of
from rivers.steps.scope import Scope


def open_figures() -> list[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return list(pyplot.get_fignums()) if pyplot and hasattr(pyplot, "get_fignums") else []


def show_figures(earlier: Collection[int]) -> None:
    scope = Scope.current()
    for number in open_figures():
        pyplot = sys.modules["matplotlib.pyplot"]
        # Under a script's own backend they stay open, for its own `plt.show()`.
        backend = pyplot.get_backend()
        if scope and number not in earlier and ("inline" in backend or "rivers" in backend):
            scope.display(pyplot.figure(number))
            pyplot.close(number)


def withdraw_figure(value: object) -> None:
    """A figure that is the result is shown as that. Left open, it would reopen on each load."""
    if open_figures() and (figure := figure_of(value)):
        sys.modules["matplotlib.pyplot"].close(figure)
