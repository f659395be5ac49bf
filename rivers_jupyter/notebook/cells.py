"""What the notebook has run, in the order that it ran."""

import traceback

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from rivers_jupyter.notebook.statements import Statement, statements_in


class Cells:
    """IPython keeps each cell's source, even from before the extension was loaded."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._parsed: dict[int, list[Statement]] = {}
        self._failed_at: dict[int, int] = {}

    @property
    def _sources(self) -> list[str]:
        history = self._shell.history_manager
        return history.input_hist_raw if history else []

    def note(self, result: ExecutionResult) -> None:
        """A cell that fails gets only so far."""
        if result.success or not (result.info and result.info.store_history):
            return
        error = result.error_in_exec
        frames = traceback.walk_tb(error.__traceback__) if error else ()
        own = (line for frame, line in frames if frame.f_globals is self._shell.user_global_ns)
        self._failed_at[len(self._sources) - 1] = next(own, 0)

    def statements(self, *, having: str = "") -> list[Statement]:
        found = []
        for number, source in enumerate(self._sources):
            if having in source:
                if number not in self._parsed:
                    self._parsed[number] = statements_in(source, number, self._shell.transform_cell)
                stop = self._failed_at.get(number)
                found += [
                    s
                    for s in self._parsed[number]
                    if stop is None or (s.node.end_lineno or 0) < stop
                ]
        return found
