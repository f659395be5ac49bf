"""Keeps a repository in step with the notebook, and says in one quiet line what a cell changed."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from rivers import Executor, Job, RunResult, Storage
from rivers.definitions.executors import Parallel
from rivers.definitions.jobs import Config
from rivers.exceptions import AssetDefinitionError, RiversError, TaskDefinitionError
from rivers.executors.pool import POOL, cpu_count
from rivers.pickling.bytecode import names_in
from rivers.pickling.origins import Origin, module_origin
from rivers.planning.expansion import Keyring
from rivers.repository.asking import Wanted, asked_of_assets
from rivers.repository.collector import collector_paused
from rivers.repository.resources import Resources
from rivers.repository.status import Check
from rivers.steps.scope import THREAD_PREFIX
from rivers_jupyter.notebook.cells import Cells
from rivers_jupyter.notebook.hints import Hints
from rivers_jupyter.notebook.registry import Contents, NotebookRepository, Registry
from rivers_jupyter.notebook.settings import Settings, with_workers
from rivers_jupyter.render.reports import problem_report, quiet_line
from rivers_jupyter.render.words import some
from rivers_jupyter.widgets.screen import Screen


class Pipeline:
    def __init__(self, namespace: dict[str, Any], screen: Screen, cells: Cells) -> None:
        self.cells = cells
        self.revision = 0
        """Goes up when a cell may have changed a definition or a state."""
        self._namespace, self._screen = namespace, screen
        self.settings = Settings.for_notebook(namespace)
        self.registry = Registry(namespace)
        self.hints = Hints(namespace)
        self.contents = Contents()
        self.redefined: list[str] = []
        """The names that the last change added or replaced."""
        self._held = Resources()
        self.latest = NotebookRepository(self.contents)
        """As the last cell left it. Unlike `current()`, any thread may take it."""
        self._storage: tuple[object, Storage] | None = None
        self._problems: dict[str, str] = {}
        self._preloaded: set[str] | None = None

    @property
    def storage(self) -> Storage:
        """Opened on first use, so that loading the extension leaves nothing on disk."""
        settings = self.settings
        place = settings.store, settings.pipeline, settings.store_limit
        is_gone = self._storage and not self._storage[1].store.is_on_disk()
        if self._storage is None or self._storage[0] != place or is_gone:
            self._storage = place, Storage.embedded(*place)
        return self._storage[1]

    @collector_paused()
    def current(self) -> NotebookRepository:
        """Read afresh, since a class's settings can be changed without rebinding anything."""
        self.revision += self.registry.scanner.scan(cell_succeeded=True)
        self._tell(self._rebuild())
        self.settings.resource_objects(self._namespace)
        self.latest.resolve(self.storage)
        return self.latest

    def check(
        self,
        repo: NotebookRepository,
        names: Sequence[str],
        config: Config | None = None,
        partition: Wanted | None = None,
    ) -> Check:
        asked = None
        if partition is not None:
            keyring = Keyring(repo.graph, repo.storage.store.dynamic_keys)
            asked = asked_of_assets(names, partition, keyring, needs_key=False)
        check = Check(repo.graph, repo.storage.store, names, config, asked=asked)
        if not config:
            self.hints.learn(check.current_fingerprints())
        return check

    def after_cell(self, source: str, *, succeeded: bool) -> None:
        has_changed = self.registry.scanner.scan(cell_succeeded=succeeded)
        self.refresh(self.hints.suspects(source), rebuild=has_changed)

    @collector_paused()
    def refresh(self, suspects: set[str], *, rebuild: bool = True) -> None:
        self.revision += bool(rebuild or suspects)
        news = self._rebuild() if rebuild else []
        if rebuild:
            self._warm_workers()
            graph, redefined = self.latest.graph, set(self.redefined)
            suspects |= {
                key
                for key, step in graph.steps.items()
                if not redefined.isdisjoint((step.owner, step.definition.name))
            }
        if suspects and (stale := self.hints.newly_stale(self.latest.graph, suspects)):
            news.append(f"now stale: {some(stale)}")
        self._tell(news)

    def _tell(self, news: list[str]) -> None:
        if news and not self._screen.is_quiet:
            self._screen.show(quiet_line(" · ".join(["rivers", *news])))

    def _rebuild(self) -> list[str]:
        before = self.contents.origins
        self.contents = contents = self.registry.contents(automatic=self.settings.auto_register)
        repo = NotebookRepository(contents, **self._repository_settings(contents))
        repo.held, self.latest = self._held, repo
        for job in contents.jobs:
            job.runner = job.runner or self._execute_job
        now, follower = contents.origins, self.registry.follower
        self.redefined = [name for name in now if before.get(name) is not now[name]]
        sound_before = before.keys() - self._problems.keys()
        faulty = self._report_problems()
        news = {
            "added": [name for name in now if name not in sound_before and name not in faulty],
            "removed": [name for name in before if name not in now],
            **{
                f"following the new {name}:": [n for n in names if n in now]
                for name, names in follower.followers.items()
            },
            **{f"still on the earlier {name}:": names for name, names in follower.holders.items()},
        }
        return [f"{words} {some(names)}" for words, names in news.items() if names]

    def _repository_settings(self, contents: Contents) -> dict[str, Any]:
        """The notebook's own settings win over those of repositories that were registered."""
        settings, repos = self.settings, contents.repositories
        merged: dict[str, Any] = {
            keyword: {name: item for repo in repos for name, item in getattr(repo, keyword).items()}
            for keyword in ("resources", "partition_defs", "retries", "pool_limits")
        }
        with suppress(RiversError):  # A command says so. Any other cell is none the worse.
            merged["resources"] |= settings.resource_objects(self._namespace)
        merged["pool_limits"] |= settings.pool_limits or {}
        executor = settings.executor or (
            repos[-1].default_executor if repos else Executor.parallel()
        )
        merged["default_executor"] = with_workers(executor, settings.workers)
        merged["default_retry_policy"] = repos[-1].default_retry_policy if repos else None
        merged["run_queue"] = settings.run_queue or (repos[-1].run_queue if repos else None)
        return merged

    def _report_problems(self) -> dict[str, str]:
        """A malformed definition is reported at once. One that lacks an input may yet get it."""
        problems = {
            key: str(step.problem)
            for key, step in self.latest.graph.steps.items()
            if isinstance(step.problem, AssetDefinitionError | TaskDefinitionError)
        }
        new = (
            text
            for key, text in problems.items()
            if key in self.redefined or self._problems.get(key) != text
        )
        for text in () if self._screen.is_quiet else dict.fromkeys(new):
            self._screen.show(problem_report(text))
        self._problems = problems
        return problems

    def _execute_job(self, job: Job, **options: Any) -> RunResult:
        return self.current().get_job(job.name).execute(**options)

    def _warm_workers(self) -> None:
        executor, libraries = self.latest.default_executor, set(self._libraries())
        if (
            self.latest.graph.steps
            and isinstance(executor, Parallel)
            and libraries != self._preloaded
            and not self._screen.is_quiet
        ):
            self._preloaded = libraries
            order = executor.max_workers or cpu_count(), sorted(libraries)
            threading.Thread(target=POOL.warm, args=order, name=f"{THREAD_PREFIX}warm").start()

    def _libraries(self) -> Iterator[str]:
        for step in self.latest.graph.steps.values():
            code = getattr(step.verb, "__code__", None)
            for value in map(self._namespace.get, names_in(code).globals if code else ()):
                name = (
                    value.__name__
                    if isinstance(value, ModuleType)
                    else getattr(value, "__module__", None)
                )
                if isinstance(name, str) and module_origin(name) is Origin.LIBRARY:
                    yield name
