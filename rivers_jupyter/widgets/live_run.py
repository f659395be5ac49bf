"""Shows a run as it goes, and leaves a static copy in its place.

A saved widget reopens as "model not found", while static HTML survives saving, reopening and
conversion. So the widget lives only as long as the run.
"""

import threading
import time
import traceback
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

from IPython.display import display

from rivers import events
from rivers.engine.stream import Listener
from rivers.history.storage import Storage
from rivers.history.timings import last_durations
from rivers.repository.collector import collector_paused
from rivers.steps.scope import THREAD_PREFIX
from rivers_jupyter.render import graph, markup
from rivers_jupyter.render import run as render
from rivers_jupyter.render.diagram import Diagram, Marks, diagram_of, node_states
from rivers_jupyter.render.reports import Report
from rivers_jupyter.render.text import run_text
from rivers_jupyter.views.run import RunView
from rivers_jupyter.widgets.screen import Screen, bundle
from rivers_jupyter.widgets.ticker import Ticker

# The Jupyter server drops output above 1,000 messages a second.
_FRAME_SECONDS = 0.1
_SHARE_OF_TIME = 0.05


def _as_data(view: RunView) -> Iterator[object]:
    facts = "key", "state", "seconds", "place", "failure"
    yield from ({fact: getattr(step, fact) for fact in facts} for step in view.every_step())


def run_report(view: RunView, focus: Collection[str] = ()) -> Report:
    return Report(run_text(view), render.run_html(view, focus), _as_data(view))


class LiveRun:
    def __init__(
        self, screen: Screen, storage: Storage, focus: Collection[str] = (), *, in_cell: bool = True
    ) -> None:
        """A run that no cell started is shown only in the workbench."""
        self.view = RunView(storage.replay)
        self._screen, self._storage, self._focus, self._in_cell = screen, storage, focus, in_cell
        self._events: deque[events.Event] = deque()
        self._is_over = threading.Event()
        self._painter = threading.Thread(
            target=self._keep_painting, name=f"{THREAD_PREFIX}view", daemon=True
        )
        self._widget: Any = None
        self._handle: Any = None
        self._ticker: Ticker | None = None
        self._diagram: Diagram | None = None

    def __enter__(self) -> Listener:
        if self._in_cell and self._screen.has_browser:
            waiting = Report("Running…", markup.card(markup.head("running", "Running…")))
            self._handle = display(bundle(waiting), raw=True, display_id=True)
        elif self._in_cell:
            self._ticker = Ticker()
        self._painter.start()
        return self._events.append

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        try:
            if self._painter.ident:
                self._painter.join()
            with self._screen.lock, collector_paused():
                self._fold()
                self._tell_bench()
                if self._handle:
                    self._handle.update(bundle(run_report(self.view, self._focus)), raw=True)
                elif self._ticker:
                    self._ticker.clear()
                    print(run_text(self.view))
        except Exception:  # A failing view never fails a run.
            traceback.print_exc()
        finally:
            if self._widget:
                self._widget.close()
            if self.view.start:
                self._screen.mark_shown(self.view.start.run_id)

    def _fold(self) -> None:
        for _ in range(len(self._events)):
            self.view.apply(self._events.popleft())

    def _tell_bench(self) -> None:
        if self._screen.bench and self.view.start:
            self._screen.bench.follow(self.view, self._storage)

    def _keep_painting(self) -> None:
        """A frame costs in proportion to the graph, and a run that ends first needs no widget."""
        view = self.view
        if self._is_over.wait(_FRAME_SECONDS):
            return
        size = sum(len(getattr(event, "steps", ())) for event in self._events.copy())
        pause = _FRAME_SECONDS * (1 + size / 100)
        if self._is_over.wait(min(pause - _FRAME_SECONDS, 1)):
            return
        view.expected = last_durations(self._storage.store)
        costs = deque([0.0], maxlen=2)  # The lesser counts, since one frame may import or collect.
        while True:
            with self._screen.lock:
                self._fold()
                began = time.thread_time()
                self._tell_bench()
                if view.start and self._handle:
                    self._paint(view.start)
                elif view.start and self._ticker:
                    self._ticker.paint(view)
                costs.append(time.thread_time() - began)
            # Partitions and fan-outs can make a frame far dearer than its graph would.
            if self._is_over.wait(max(pause, min(costs) / _SHARE_OF_TIME)):
                return

    def _paint(self, start: events.RunStart) -> None:
        diagram = self._diagram = self._diagram or diagram_of(start.steps)
        marks, is_drawn = render.marks_of(self.view), graph.is_drawable(diagram)
        frame: dict[str, Any] = {
            "header": render.header(self.view),
            "rows": render.rows(self.view, self._focus),
            "states": node_states(diagram, marks) if is_drawn else {},
        }
        if self._widget:
            self._widget.update(**frame)
            return
        from rivers_jupyter.widgets.shells import RunWidget

        self._widget = RunWidget(**frame)
        self._handle.update(self._widget.bundle("Running…"), raw=True)
        if is_drawn:
            # A layout can take a second, and the rows need not wait for it.
            name = f"{THREAD_PREFIX}layout"
            threading.Thread(None, self._draw, name, (diagram, marks), daemon=True).start()

    def _draw(self, diagram: Diagram, marks: Marks) -> None:
        drawing = graph.svg(diagram, marks)
        if not self._is_over.is_set():
            self._widget.graph = drawing
