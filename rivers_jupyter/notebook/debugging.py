"""Runs one step in the kernel, under the debugger."""

import sys
from types import TracebackType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from rivers.definitions.jobs import Config
from rivers.exceptions import ExecutionError
from rivers.pickling.origins import is_installed
from rivers.repository.rehearsal import Rehearsal
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.render.reports import quiet_line
from rivers_jupyter.widgets.screen import Screen


class Inputs(dict[str, Any]):
    """What a debugged step was given, by parameter."""


class Debugging:
    _shell: InteractiveShell
    _screen: Screen
    pipeline: Pipeline

    def debug(
        self,
        name: str,
        *,
        inputs: bool = False,
        partition: str | None = None,
        config: Config | None = None,
    ) -> dict[str, Any]:
        """Runs a step here on its stored inputs, and opens the debugger where it fails."""
        repo = self.pipeline.current()
        rehearsal = Rehearsal(
            repo.graph, repo.storage.store, name, config, repo.held.lease, partition
        )
        if inputs:
            return rehearsal.inputs
        try:
            rehearsal.call()
        except Exception as error:
            print(f"{rehearsal.key} failed with {type(error).__name__}: {error}", file=sys.stderr)
            if not getattr(getattr(self._shell, "kernel", None), "_allow_stdin", True):
                raise ExecutionError(
                    "The debugger needs input, and this front end gives none. "
                    "Add --inputs to get the step's inputs."
                ) from None
            debugger = self._shell.InteractiveTB.debugger_cls()
            debugger.reset()
            debugger.interaction(None, users_part(error.__traceback__))
        else:
            self._screen.show(quiet_line(f"rivers · {rehearsal.key} ran here without error"))
        self._screen.mark_shown(given := Inputs(rehearsal.inputs))
        return given


def users_part(trace: TracebackType | None) -> TracebackType | None:
    """From the first frame that the user wrote to the last, so the debugger opens on their line."""
    frames = []
    while trace:
        frames.append(trace)
        trace = trace.tb_next
    own = [frame for frame in frames[1:] if not is_installed(frame.tb_frame.f_code.co_filename)]
    if not own:
        return frames[0] if frames else None
    own[-1].tb_next = None
    return own[0]
