"""A worker's matplotlib backend: `plt.show()` puts the figures under the step, as in a cell."""

from matplotlib.backends.backend_agg import FigureCanvasAgg as FigureCanvas

from rivers.executors.surroundings import apply_library_settings
from rivers.steps.figures import show_figures

__all__ = ["FigureCanvas", "show"]

apply_library_settings()


def show(*_: object, **__: object) -> None:
    show_figures(())
