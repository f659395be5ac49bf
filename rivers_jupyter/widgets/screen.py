"""The notebook's output area, or a terminal."""

import base64
import threading
from collections.abc import Callable
from typing import Any, Protocol

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.pylabtools import print_figure
from IPython.display import display

from rivers.events import Preview
from rivers.history.storage import Storage
from rivers.steps.scope import Scope
from rivers_jupyter.render.reports import Report
from rivers_jupyter.views.run import RunView

_LARGEST_DISPLAY = 1_500_000


def bundle(report: Report) -> dict[str, Any]:
    return {"text/plain": report.text.encode(errors="replace").decode(), "text/html": report.html}


class Onlooker(Protocol):
    def follow(self, run: RunView, storage: Storage) -> None: ...

    def show_automations(self) -> None: ...

    def set_busy(self, is_busy: bool) -> None: ...

    def close(self) -> None: ...


class Screen:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self.has_browser = hasattr(shell, "kernel")
        self.bench: Onlooker | None = None
        """The live workbench. Earlier ones are static."""
        self.lock = threading.RLock()
        """Held while views are changed or drawn, which runs do from threads of their own."""
        self.is_in_cell, self.cells_run = False, 0
        self.is_quiet = False
        """A terminal command does not say what each cell added."""
        self.answers: list[object] | None = None
        """If set, what would be shown is gathered here as data."""
        self._shown: dict[object, object] = {}
        self._types: list[type] = []
        self._publish = shell.display_pub.publish

    def open(self) -> None:
        vars(self._shell.display_pub)["publish"] = self._publish_or_capture

    def show(self, report: Report, standing_for: object = None) -> None:
        if self.answers is None:
            display(bundle(report), raw=True)
        else:
            self.answers += report.data
        self.mark_shown(standing_for)

    def mark_shown(self, value: object) -> None:
        """If the cell ends with this value, or with this run id's result, it is not repeated."""
        self._shown[value if isinstance(value, str) else id(value)] = value

    def new_cell(self) -> None:
        self._shown.clear()
        self.is_in_cell = True
        if self.bench:
            self.bench.set_busy(True)

    def end_cell(self) -> None:
        self.is_in_cell, self.cells_run = False, self.cells_run + 1
        if self.bench:
            self.bench.set_busy(False)

    def replace_bench(self, bench: Onlooker | None) -> None:
        with self.lock:
            if self.bench:
                self.bench.close()
            self.bench = bench

    def teach_figures(self) -> None:
        """IPython learns to draw them only once the kernel itself has plotted something."""
        formatter: Any = self._shell.display_formatter
        pictures = formatter.formatters["image/png"]
        if "matplotlib.figure.Figure" not in pictures:
            pictures.for_type_by_name("matplotlib.figure", "Figure", print_figure)

    def teach(self, kind: type, describe: Callable[[Any], Report]) -> None:
        def show(value: object) -> None:
            run_id = getattr(value, "run_id", None)
            if self._shown.pop(run_id or id(value), None) is None:
                display(bundle(describe(value)), raw=True)

        self._types.append(kind)
        self._formatter.for_type(kind, show)

    @property
    def _formatter(self) -> Any:
        formatters: Any = self._shell.display_formatter
        return formatters.ipython_display_formatter

    def close(self) -> None:
        self.replace_bench(None)
        vars(self._shell.display_pub).pop("publish", None)
        for kind in self._types:
            self._formatter.pop(kind, None)

    def _publish_or_capture(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        """What a hook or an in-process step displays goes under its name, like a worker's."""
        scope = Scope.current()
        if scope is None or any("widget" in kind for kind in data) or kwargs.get("transient"):
            self._publish(data, *args, **kwargs)
        else:
            scope.show(_as_preview(data))


def _as_preview(data: dict[str, Any]) -> Preview:
    data = {kind: form for kind, form in data.items() if len(form) <= _LARGEST_DISPLAY}
    preview = Preview(type="display", text=data.get("text/markdown") or data.get("text/plain", ""))
    for kind in ("image/png", "image/jpeg", "image/svg+xml"):
        if image := data.get(kind):
            raw = image.encode() if kind.endswith("xml") else image
            text = base64.b64encode(raw).decode() if isinstance(raw, bytes) else raw.strip()
            return preview | {"image": f"data:{kind};base64,{text}"}
    return preview | {"html": data["text/html"]} if "text/html" in data else preview
