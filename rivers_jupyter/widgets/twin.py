"""A widget that stays, with a static copy that takes its place wherever the widget is dead."""

import os
from collections.abc import Callable
from typing import Any

from IPython.display import display

from rivers_jupyter.render.reports import Report
from rivers_jupyter.widgets.screen import bundle

# A reopened notebook shows "model not found" for a widget, unless its output is hidden.
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(.rv-twin) + .jp-OutputArea-child"
    ":has(> :is(.jupyter-widgets, .lm-Panel)):not(:has(.rv-bench)) { display: none; }</style>"
)


class TwinnedWidget:
    def __init__(self, on_request: Callable[[str, str], None]) -> None:
        from rivers_jupyter.widgets.shells import BenchWidget

        self._widget = BenchWidget(twin=os.urandom(6).hex(), is_busy=True)
        self._widget.on_msg(lambda _, asked, __: on_request(asked["verb"], asked["target"]))
        self.update = self._widget.update
        self._copy: Report | None = None
        self._outputs: list[Any] = []

    def keep(self, copy: Report) -> None:
        """The first copy puts both on the screen."""
        if self._copy and copy[:2] == self._copy[:2]:
            return
        self._copy = copy
        html = f'<div class="rv-twin rv-twin-{self._widget.twin}">{copy.html}</div>'
        twin = bundle(Report(copy.text, _HIDE_DEAD_WIDGET + html))
        if self._outputs:
            self._outputs[0].update(twin, raw=True)
        else:
            shown = twin, self._widget.bundle("")
            self._outputs = [display(forms, raw=True, display_id=True) for forms in shown]

    def close(self) -> None:
        for output in self._outputs[1:]:
            output.update({"text/plain": ""}, raw=True)
        self._widget.close()
