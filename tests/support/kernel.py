"""A real ipykernel, driven the way a notebook drives it."""

import ast
import os
import re
import sys
import textwrap
from dataclasses import dataclass, field

from jupyter_client.manager import KernelManager

PATIENCE = 90
PREAMBLE = "%load_ext rivers_jupyter\nimport rivers as rs\nimport rivers_jupyter"


def user_environment(**extra):
    """Unbuffered output would hide the very faults that these tests look for."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
    folder = os.path.dirname(sys.executable)  # noqa: PTH120
    return environment | {"PATH": folder + os.pathsep + os.environ["PATH"]} | extra


@dataclass
class Cell:
    """A cell's output area. Later updates to a display still land in it."""

    id: str
    messages: list = field(default_factory=list)
    displays: list = field(default_factory=list)
    streams: str = ""
    error: dict | None = None
    is_done: bool = False

    @property
    def text(self):
        return self.streams + "\n".join(shown.get("text/plain", "") for shown in self.displays)

    @property
    def html(self):
        return "".join(shown.get("text/html", "") for shown in self.displays)

    @property
    def traceback(self):
        return re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(self.error["traceback"]))

    @property
    def live_text(self):
        """All that has been sent to this cell's widget so far."""
        return "".join(str(m["content"]) for m in self.messages if m["msg_type"].startswith("comm"))


class Kernel:
    def __init__(self, folder, name="pipeline.ipynb", **environment):
        self.manager = KernelManager()
        self.manager.start_kernel(
            cwd=str(folder), env=user_environment(JPY_SESSION_NAME=name, **environment)
        )
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self.cells = {}
        self._displays = {}

    def start(self, source, cell_id=None, deleted=(), stdin=False):
        content = {"code": textwrap.dedent(source).strip(), "silent": False, "allow_stdin": stdin}
        content |= {"store_history": True, "stop_on_error": False}
        metadata = {"deletedCells": list(deleted)} | ({"cellId": cell_id} if cell_id else {})
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        cell = self.cells[request["msg_id"]] = Cell(request["msg_id"])
        return cell

    def until(self, condition):
        while not condition():
            self._take(self.client.get_iopub_msg(timeout=PATIENCE))

    def attempt(self, source, **options):
        cell = self.start(source, **options)
        self.until(lambda: cell.is_done)
        return cell

    def run(self, source, **options):
        cell = self.attempt(source, **options)
        assert cell.error is None, cell.traceback
        assert "Traceback" not in cell.streams, cell.streams
        return cell

    def fail(self, source, **options):
        cell = self.attempt(source, **options)
        assert cell.error is not None, cell.text
        return cell

    def value(self, expression):
        return ast.literal_eval(self.run(f"print(repr({expression}))").streams)

    def ran(self, arguments=""):
        """Runs `%rivers run`, and gives the names of what really ran."""
        self.run(f"_result = %rivers run {arguments}")
        return set(self.value("_result.materialized_assets"))

    def load(self, name):
        self.run(f"_loaded = %rivers load {name}")
        return self.value("_loaded")

    def states(self):
        self.run("_statuses = %rivers status")
        return self.value("{name: status.state for name, status in _statuses.items()}")

    def _take(self, message):
        cell = self.cells.get(message["parent_header"].get("msg_id")) or Cell("stray")
        kind, content = message["msg_type"], message["content"]
        cell.messages.append(message)
        display_id = content.get("transient", {}).get("display_id")
        if kind == "stream":
            cell.streams += content["text"]
        elif kind in ("display_data", "execute_result"):
            cell.displays.append(content["data"])
            self._displays[display_id] = content["data"]
        elif kind == "update_display_data":
            self._displays[display_id].clear()
            self._displays[display_id].update(content["data"])
        elif kind == "error":
            cell.error = content
        elif kind == "status":
            cell.is_done = content["execution_state"] == "idle"

    def close(self):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)
