"""A named selection that runs as one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rivers.definitions.executors import Executor
from rivers.definitions.record import name_of
from rivers.definitions.retries import RetryPolicy
from rivers.exceptions import ConfigurationError, UnregisteredJobError
from rivers.partitions.keys import KeyLike
from rivers.results import RunResult

Tags = Sequence[tuple[str, str]] | Mapping[str, str]
Config = Mapping[str, Mapping[str, Any]]


class Job:
    def __init__(
        self,
        name: str,
        assets: Sequence[object],
        executor: Executor | None = None,
        allow_incomplete_deps: bool = False,
        *,
        retry: RetryPolicy | str | None = None,
        action: str | None = None,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise ConfigurationError(f"{name!r} cannot name a job. Give a non-empty str.")
        if not isinstance(assets, list | tuple) or not assets or not all(map(name_of, assets)):
            raise ConfigurationError(
                f"Job {name!r}: give assets as a list of one or more assets, classes or tasks."
            )
        if not isinstance(executor, Executor | None):
            raise ConfigurationError(f"Job {name!r}: give executor as in rs.Executor.in_process().")
        if action and retry:
            raise ConfigurationError(f"Job {name!r}: an action has its own retry. Set it there.")
        self.name = name
        self.action = action
        self.assets = list(assets)
        self.executor = executor
        self.allow_incomplete_deps = allow_incomplete_deps
        self.retry = retry
        self.runner: Callable[..., RunResult] | None = None
        """Set by the repository that the job was last added to."""

    def execute(
        self,
        partition_key: KeyLike | None = None,
        tags: Tags | None = None,
        config: Config | None = None,
        raise_on_error: bool = True,
    ) -> RunResult:
        if self.runner is None:
            raise UnregisteredJobError(
                f"Job {self.name!r} is in no repository. Add it with "
                "rs.CodeRepository(assets=[...], jobs=[job])."
            )
        return self.runner(
            self,
            partition_key=partition_key,
            tags=tags,
            config=config,
            raise_on_error=raise_on_error,
        )

    def __repr__(self) -> str:
        return f"Job({self.name!r}, {[name_of(item) for item in self.assets]})"
