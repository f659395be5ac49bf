"""The widget behind a live run."""

from importlib import resources

import anywidget
import traitlets

from rivers_jupyter.render import markup
from rivers_jupyter.render.graph import ICONS

_SHELL = markup.card('<div class="rv-live"></div><div class="rv-picture"></div><div></div>')


class RunWidget(anywidget.AnyWidget):
    _esm = traitlets.Unicode(
        resources.files(__package__).joinpath("run_widget.js").read_text("utf-8")
    ).tag(sync=True)

    shell = traitlets.Unicode(_SHELL).tag(sync=True)
    icons = traitlets.Dict(ICONS).tag(sync=True)
    header = traitlets.Unicode().tag(sync=True)
    graph = traitlets.Unicode().tag(sync=True)
    states = traitlets.Dict().tag(sync=True)
    rows = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def close(self) -> None:
        # Its layout is a widget too, and would otherwise stay open for the life of the kernel.
        if self.comm is not None:
            self.layout.close()
        super().close()
