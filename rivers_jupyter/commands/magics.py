"""`%rivers` and `%%rivers`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from rivers.exceptions import ConfigurationError, RiversError
from rivers_jupyter.commands.completion import matcher_for
from rivers_jupyter.commands.parser import parse, usage
from rivers_jupyter.workspace import Workspace


@contextmanager
def short_errors() -> Iterator[None]:
    """Our messages say all there is to say, and our frames would only bury them."""
    try:
        yield
    except (RiversError, KeyboardInterrupt) as error:
        text = str(error) or "The run was canceled. What had finished is kept."
        first, *rest = text.splitlines()
        lines = [f"\x1b[31m{type(error).__name__}\x1b[0m: {first}", *rest]
        vars(error)["_render_traceback_"] = lambda: lines
        raise


class Magics:
    def __init__(self, shell: InteractiveShell, workspace: Workspace) -> None:
        self._shell, self._workspace = shell, workspace
        self._matcher = matcher_for(workspace.pipeline)

    def register(self) -> None:
        def rivers(line: str, cell: str | None = None) -> Any:
            __tracebackhide__ = True
            with short_errors():
                return self._line(line) if cell is None else self._cell(line, cell)

        rivers.__doc__ = usage()
        # IPython would otherwise expand {braces} and $names in the line.
        vars(rivers)["_ipython_magic_no_var_expand"] = True
        self._shell.register_magic_function(rivers, "line_cell")
        self._shell.Completer.custom_matchers.append(self._matcher)

    def unregister(self) -> None:
        self._shell.Completer.custom_matchers.remove(self._matcher)
        for kind in ("line", "cell"):
            self._shell.magics_manager.magics[kind].pop("rivers", None)

    def _line(self, line: str) -> Any:
        command, words, keywords = parse(line)
        if command == "help":
            print(usage(*words))
            return None
        return getattr(self._workspace, command)(*words, **keywords)

    def _cell(self, line: str, cell: str) -> Any:
        __tracebackhide__ = True  # An error in the cell is shown as any cell's is.
        _, words, keywords = parse(f"run {line.strip().removeprefix('run ')}")
        if words or keywords["job"]:
            raise ConfigurationError("%%rivers runs what its cell defines, and takes only flags.")
        shell, pipeline = self._shell, self._workspace.pipeline
        # The comment stands in for the magic's own line, so that line numbers match the cell.
        source = shell.transform_cell(f"# %%rivers\n{cell}")
        filename = shell.compile.cache(source, shell.displayhook.prompt_count, raw_code=source)
        exec(shell.compile(source, filename, "exec"), shell.user_global_ns, shell.user_ns)
        graph = pipeline.current().graph
        names = [
            name
            for name in pipeline.redefined
            if name in graph.steps and name not in graph.inner_only
        ]
        if not names:
            raise ConfigurationError("This cell defines no asset to run. Remove its %%rivers line.")
        return self._workspace.run(*names, **keywords)
