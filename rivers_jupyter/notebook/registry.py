"""The notebook's pipeline as it stands: what cells define, and what was registered by name."""

import copy
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rivers import Asset, CodeRepository, Job, Schedule, Sensor, Task
from rivers.definitions.assets import as_asset
from rivers.definitions.record import Definition, name_of
from rivers.definitions.triggers import Trigger
from rivers.exceptions import AssetDefinitionError, ConfigurationError, RiversError
from rivers.planning.graph import Graph, name_clash
from rivers.spelling import suggest
from rivers_jupyter.notebook.following import Follower
from rivers_jupyter.notebook.members import choose, expand, is_asset_class
from rivers_jupyter.notebook.scanner import Scanner

LISTED_AS = "assets", "tasks", "jobs", "schedules", "sensors"
"""The lists of a repository."""


@dataclass
class Contents:
    assets: list[Asset] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    schedules: list[Schedule] = field(default_factory=list)
    sensors: list[Sensor] = field(default_factory=list)
    repositories: list[CodeRepository] = field(default_factory=list)
    broken: dict[str, RiversError] = field(default_factory=dict)
    origins: dict[str, object] = field(default_factory=dict)
    """By name: the class or object that the user made."""


class NotebookRepository(CodeRepository):
    """A graph that is still being written: a fault in it stops only the runs that need it."""

    # A database that is down must not keep anyone from looking at stored results.
    _sets_up_at_once = False

    def __init__(self, contents: Contents, **settings: Any) -> None:
        self._broken = contents.broken
        # Copies, since a job may also belong to a repository that the user made.
        jobs = {job.name: copy.copy(job) for job in contents.jobs}
        super().__init__(
            contents.assets,
            contents.tasks,
            list(jobs.values()),
            contents.schedules,
            contents.sensors,
            **settings,
        )

    def _make_graph(self, definitions: list[Definition]) -> Graph:
        return Graph(definitions, self.resources, self.retries, self.partition_defs, self._broken)

    def _check(self) -> None:
        pass


class Registry:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self.scanner = Scanner(namespace)
        self.follower = Follower()
        self.named: dict[object, object] = {}
        """Variables, which are looked up afresh each time, and objects that were given directly."""
        self._excluded: set[str | None] = set()

    def register(self, item: object) -> None:
        members = list(self._members(item))
        if not members:
            raise ConfigurationError(f"{item} holds no assets, tasks or jobs to register.")
        for member in members:
            if is_asset_class(member):
                as_asset(member)
        self._excluded.difference_update(map(name_in_pipeline, members))
        self.named[item if isinstance(item, str) else id(item)] = item

    def unregister(self, item: object, known: Mapping[str, object]) -> None:
        if isinstance(item, str) and item in known:
            self._excluded.add(item)
        else:
            self._excluded.update(map(name_in_pipeline, self._members(item)))
        self.named.pop(item if isinstance(item, str) else id(item), None)

    def _members(self, item: object) -> Iterator[Any]:
        if not isinstance(item, str):
            return expand("That", item)
        first, *path = item.split(".")
        if first not in self._namespace and item in self._excluded:
            return (
                value for value in self.scanner.live.values() if name_in_pipeline(value) == item
            )
        try:
            return expand(item, functools.reduce(getattr, path, self._namespace[first]))
        except (KeyError, AttributeError):
            variables = (name for name in self._namespace if not name.startswith("_"))
            raise ConfigurationError(
                f"{item!r} is not defined in this notebook. {suggest(item, variables)}"
            ) from None

    def contents(self, *, automatic: bool) -> Contents:
        contents = Contents()
        named: list[Any] = []
        for key, item in list(self.named.items()):
            try:
                named += self._members(item)
            except ConfigurationError:  # Its variable was deleted, or reused for something else.
                del self.named[key]
        contents.repositories = [item for item in named if isinstance(item, CodeRepository)]
        named = [item for item in named if not isinstance(item, CodeRepository)]
        found = self.scanner.live.values()
        self.follower.begin(self.scanner.live)
        classes = {value: None for value in (*found, *named) if is_asset_class(value)}
        stuck = self.follower.rebase(classes)
        owners: dict[str, Definition] = {}
        for member in choose(found if automatic else (), named):
            name = name_in_pipeline(member)
            if name is None or name in self._excluded:
                continue
            contents.origins[name] = member
            if isinstance(member, Job | Trigger):
                getattr(contents, f"{name.partition(' ')[0]}s").append(member)
                continue
            try:
                if member in stuck:
                    raise stuck[member]
                self._add(member, contents, owners)
            except RiversError as error:
                contents.broken[name] = error
        for held in (contents.assets, contents.tasks):
            held[:] = [item for item in held if item.name not in contents.broken]  # type: ignore[misc]
        self.follower.note_holders(contents.assets)
        return contents

    def _add(self, member: Any, contents: Contents, owners: dict[str, Definition]) -> None:
        if isinstance(member, Task):
            item: Any = member
        else:
            item = self.follower.with_current_hooks(as_asset(member))
        clash = name_clash(item.definition, owners)
        if clash:
            raise AssetDefinitionError(clash)
        (contents.tasks if isinstance(member, Task) else contents.assets).append(item)


def name_in_pipeline(member: object) -> str | None:
    if isinstance(member, Trigger):
        return f"{member.kind} {member.name}"
    return f"job {member.name}" if isinstance(member, Job) else name_of(member)
