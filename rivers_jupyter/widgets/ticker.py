"""A run's progress in a terminal or a log."""

import shutil
import sys
import time

from rivers.spelling import clipped
from rivers_jupyter.render.run import headline
from rivers_jupyter.render.words import some
from rivers_jupyter.views.run import RunView

_SECONDS_BETWEEN_LOG_LINES = 2


class Ticker:
    def __init__(self) -> None:
        self._stream = sys.stderr
        self._last: tuple[object, float] = None, 0

    def paint(self, run: RunView) -> None:
        """A terminal gets one line that is drawn over, and a log a line now and then."""
        running = [span.step for span in run.open_spans.values()]
        line = " · ".join(filter(None, [headline(run)[1], some(running, 3)]))
        if self._stream.isatty():
            self._write(f"\r\x1b[K{clipped(line, shutil.get_terminal_size().columns - 1)}")
        elif running != self._last[0] and time.monotonic() > self._last[1]:
            self._last = running, time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            self._write(f"{line}\n")

    def clear(self) -> None:
        if self._stream.isatty():
            self._write("\r\x1b[K")

    def _write(self, text: str) -> None:
        print(text, end="", file=self._stream, flush=True)
