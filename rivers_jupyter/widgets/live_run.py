"""Shows a run as it goes, and leaves a static copy in its place.

A saved widget reopens as "model not found", while static HTML survives saving, reopening and
conversion. So the widget lives only as long as the run.
"""

import threading
import traceback
from collections import deque
from collections.abc import Collection
from typing import Any

from IPython.display import display

from rivers import events
from rivers.engine.stream import Listener
from rivers.history.storage import Storage
from rivers.steps.scope import THREAD_PREFIX
from rivers_jupyter.render import graph, markup
from rivers_jupyter.render import run as render
from rivers_jupyter.render.reports import Report
from rivers_jupyter.render.text import run_text
from rivers_jupyter.views.run import RunView
from rivers_jupyter.widgets.screen import Screen, bundle

# The Jupyter server drops output above 1,000 messages a second.
_FRAME_SECONDS = 0.1


def run_report(view: RunView, focus: Collection[str] = ()) -> Report:
    return Report(run_text(view), render.run_html(view, focus))


class LiveRun:
    def __init__(self, screen: Screen, storage: Storage, focus: Collection[str] = ()) -> None:
        self.view = RunView(storage.replay)
        self._screen, self._focus = screen, focus
        self._events: deque[events.Event] = deque()
        self._is_over = threading.Event()
        self._painter = threading.Thread(
            target=self._keep_painting, name=f"{THREAD_PREFIX}view", daemon=True
        )
        self._widget: Any = None
        self._handle: Any = None

    def __enter__(self) -> Listener:
        if self._screen.has_browser:
            waiting = Report("Running…", markup.card(markup.head("running", "Running…")))
            self._handle = display(bundle(waiting), raw=True, display_id=True)
            self._painter.start()
        return self._events.append

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        try:
            if self._handle:
                self._painter.join()
            self._catch_up()
            if self._handle:
                self._handle.update(bundle(run_report(self.view, self._focus)), raw=True)
            else:
                print(run_text(self.view))
        except Exception:  # A failing view never fails a run.
            traceback.print_exc()
        finally:
            if self._widget:
                self._widget.close()
            if self.view.start:
                self._screen.mark_shown(self.view.start.run_id)

    def _catch_up(self) -> None:
        for _ in range(len(self._events)):
            self.view.apply(self._events.popleft())

    def _keep_painting(self) -> None:
        """A run that is over within a frame needs no widget at all."""
        view = self.view
        while not self._is_over.wait(_FRAME_SECONDS * (1 + len(view.steps) / 200)):
            self._catch_up()
            if view.start is None:
                continue
            is_drawn = graph.is_drawable(view.start.steps)
            frame: dict[str, Any] = {
                "header": render.header(view),
                "rows": render.rows(view, self._focus),
                "states": render.states(view) if is_drawn else {},
            }
            if self._widget is None:
                self._open_widget(frame)
                if is_drawn:
                    # A layout can take a second, and the rows need not wait for it.
                    job = view.start.steps, frame["states"]
                    threading.Thread(
                        target=self._draw, args=job, name=f"{THREAD_PREFIX}layout", daemon=True
                    ).start()
            with self._widget.hold_sync():
                for trait, value in frame.items():
                    setattr(self._widget, trait, value)

    def _draw(self, steps: list[events.StepInfo], states: graph.States) -> None:
        drawing = graph.svg(steps, states)
        if not self._is_over.is_set():
            self._widget.graph = drawing

    def _open_widget(self, frame: dict[str, Any]) -> None:
        from rivers_jupyter.widgets.run_widget import RunWidget

        self._widget = RunWidget(**frame)
        self._handle.update(
            self._widget._repr_mimebundle_()[0] | {"text/plain": "Running…"}, raw=True
        )
