"""The way in from IPython: `%load_ext rivers_jupyter`."""

import threading
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from rivers.engine.stream import watchers
from rivers.exceptions import ConfigurationError
from rivers.history.storage import Storage
from rivers.pickling.sources import cell_namers
from rivers.steps.scope import THREAD_PREFIX
from rivers_jupyter.commands.magics import Magics
from rivers_jupyter.notebook.reprs import asset_mistaken_for_value, how_to_load, teach_reprs
from rivers_jupyter.render.layout import warm_up
from rivers_jupyter.widgets.live_run import LiveRun
from rivers_jupyter.widgets.screen import Screen
from rivers_jupyter.workspace import Workspace


class _Extension:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._screen = Screen(shell)
        self.workspace = Workspace(shell, self._screen)
        self._magics = Magics(shell, self.workspace)
        self.is_attached = False

    def attach(self) -> None:
        self.is_attached = True
        self._screen.open()
        teach_reprs(self._screen)
        self._magics.register()
        self._shell.events.register("pre_run_cell", self._before_cell)
        self._shell.events.register("post_run_cell", self._after_cell)
        watchers.append(self._watch)
        cell_namers.append(self._name_cell)
        if self._screen.has_browser:
            threading.Thread(target=warm_up, name=f"{THREAD_PREFIX}layout", daemon=True).start()

    def detach(self) -> None:
        self.is_attached = False
        cell_namers.remove(self._name_cell)
        watchers.remove(self._watch)
        self._shell.events.unregister("post_run_cell", self._after_cell)
        self._shell.events.unregister("pre_run_cell", self._before_cell)
        self._magics.unregister()
        self._screen.close()

    def _before_cell(self, info: ExecutionInfo) -> None:
        self._screen.new_cell()
        kernel: Any = getattr(self._shell, "kernel", None)
        metadata = kernel.get_parent().get("metadata", {}) if kernel else {}
        # JupyterLab names the cells that were deleted once, with the next execution.
        self.workspace.pipeline.registry.scanner.begin_cell(
            info.cell_id, metadata.get("deletedCells", ())
        )

    def _after_cell(self, result: ExecutionResult) -> None:
        source = result.info.raw_cell if result and result.info else None
        succeeded, pipeline = bool(result and result.success), self.workspace.pipeline
        try:
            if result:
                pipeline.cells.note(result)
            pipeline.after_cell(source or "", succeeded=succeeded)
            name = asset_mistaken_for_value(result.error_in_exec if result else None)
            if name in pipeline.latest.graph.producer and not self._screen.is_quiet:
                self._screen.show(how_to_load(name))
        finally:
            self._screen.end_cell()

    def _watch(self, storage: Storage) -> LiveRun:
        return LiveRun(self._screen, storage)

    def _name_cell(self, filename: str) -> str | None:
        words = self._shell.compile.format_code_name(filename)
        return " ".join(words) if words else None


# The workspace outlives %reload_ext, so that settings and registrations do.
_extensions: dict[InteractiveShell, _Extension] = {}


def load_ipython_extension(shell: InteractiveShell) -> None:
    if shell not in _extensions:
        _extensions[shell] = _Extension(shell)
    if not _extensions[shell].is_attached:
        _extensions[shell].attach()


def unload_ipython_extension(shell: InteractiveShell) -> None:
    if shell in _extensions and _extensions[shell].is_attached:
        _extensions[shell].detach()


def workspace() -> Workspace:
    """The workspace of the running notebook."""
    for extension in _extensions.values():
        if extension.is_attached:
            return extension.workspace
    raise ConfigurationError("The extension is not loaded. Run `%load_ext rivers_jupyter` first.")
