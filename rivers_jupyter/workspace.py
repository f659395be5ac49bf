"""The Python face of the magics: each is a thin call to the method of the same name."""

from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from rivers import CodeRepository
from rivers.exceptions import ConfigurationError, ExecutionError
from rivers.history.eviction import evict
from rivers_jupyter.exporting.export import export
from rivers_jupyter.notebook.automating import Automating
from rivers_jupyter.notebook.cells import Cells
from rivers_jupyter.notebook.debugging import Debugging
from rivers_jupyter.notebook.inspecting import Inspecting
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.running import Running
from rivers_jupyter.render.reports import quiet_line, settings_report
from rivers_jupyter.render.words import count_of, size
from rivers_jupyter.widgets.screen import Screen
from rivers_jupyter.workbench.bench import Bench


class Workspace(Running, Debugging, Inspecting):
    def __init__(self, shell: InteractiveShell, screen: Screen) -> None:
        self._shell, self._screen = shell, screen
        self.pipeline = Pipeline(shell.user_ns, screen, Cells(shell))
        self._automating = Automating(self.pipeline, screen)

    @property
    def screen(self) -> Screen:
        return self._screen

    @property
    def repo(self) -> CodeRepository:
        """The notebook's definitions as they are now, on the notebook's storage."""
        return self.pipeline.current()

    def workbench(self, *selection: object) -> None:
        """Opens the live graph, and makes any earlier one static."""
        if self._screen.has_browser:
            self._screen.replace_bench(
                Bench(self._screen, self.pipeline, self, self._automating, selection)
            )
        else:
            self.graph(*selection)

    def register(self, *items: object) -> None:
        """Adds classes, lists, modules or a repository: the objects, or their variables' names."""
        self.pipeline.registry.scanner.scan(cell_succeeded=True)
        for item in items:
            self.pipeline.registry.register(item)
        self.pipeline.refresh(set())

    def unregister(self, *items: object) -> None:
        """Takes them out, even if their cells are run again, until they are registered by name."""
        self.pipeline.current()
        for item in items:
            self.pipeline.registry.unregister(item, self.pipeline.contents.origins)
        self.pipeline.refresh(set())

    def config(self, **changes: Any) -> None:
        """Changes settings or, given none, shows them."""
        pipeline = self.pipeline
        if changes:
            pipeline.settings = pipeline.settings.changed(changes, self._shell.user_ns)
            pipeline.refresh(set())
            if (daemon := self._automating.daemon) and daemon.storage is not pipeline.storage:
                self._automating.start(daemon.interval)
        else:
            self._screen.show(settings_report(pipeline.settings.described()))

    def daemon(self, verb: str = "status", *names: str, interval: str | None = None) -> None:
        """`start`, `stop` or `status`, or else `on` or `off` with the names of automations."""
        self._automating.obey(verb, names, interval)

    def export(self, file: str | Path, *, force: bool = False) -> None:
        """Writes the pipeline as a module that `rivers run` takes up where the notebook is."""
        target = Path(file).expanduser().absolute()
        done = export(self.pipeline, self._shell.user_ns, target, force=force)
        told = ["rivers", f"wrote {count_of(done.assets, 'asset')} to {file}"]
        if done.withheld:
            told.append(f"to keep secrets out of it, set where it runs: {', '.join(done.withheld)}")
        if done.exposed:
            told.append(f"spelt out in it, so move to the environment: {', '.join(done.exposed)}")
        self._screen.show(quiet_line(" · ".join(told)))

    def clean(self, *, everything: bool = False, yes: bool = False) -> None:
        """Frees superseded values or, with `everything`, this pipeline's current ones too."""
        store = self.pipeline.storage.store
        if everything and not yes:
            raise ConfigurationError(
                f"This would delete every stored value of the pipeline {store.pipeline!r}. "
                "Add --yes to go ahead."
            )
        freed = evict(store, 0, files_only=False, forget_current=everything)
        if freed is None:
            raise ExecutionError("A run is using this store. Wait for it, or `%rivers cancel`.")
        self.pipeline.revision += 1
        self._screen.show(quiet_line(f"rivers · freed {size(freed)}"))
