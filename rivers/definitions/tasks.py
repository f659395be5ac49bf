"""Steps that are not assets: the parts of a graph asset, and chores in a job."""

from __future__ import annotations

import locale
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from rivers.definitions.composition import call_or_wire
from rivers.definitions.defining import define
from rivers.definitions.record import Declared
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.settings import IOHandler
from rivers.exceptions import TaskDefinitionError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.partitions.mappings import PartitionMapping


class TaskSettings(TypedDict, total=False):
    tags: str | Sequence[str] | None
    io_handler: IOHandler | str | None
    retry: RetryPolicy | str | None
    partitions_def: PartitionsDefinition | str | None
    partition_mapping: Mapping[str, PartitionMapping] | None


class Task(Declared):
    """A decorator, with or without settings."""

    def __init__(
        self,
        wraps: Callable[..., Any] | None = None,
        name: str | None = None,
        **settings: Unpack[TaskSettings],
    ) -> None:
        if isinstance(wraps, type | Declared) or not (wraps is None or callable(wraps)):
            raise TaskDefinitionError(
                f"{wraps!r} cannot be made a task. Decorate a function, and give a name as name=."
            )
        self._settings = settings
        self.definition = define("task", wraps, {"name": name, **settings})
        self.name = self.definition.name
        self.tags = list(self.definition.own.tags)
        self.io_handler = self.definition.own.io_handler
        self.retry = self.definition.retry
        self.partitions_def = self.definition.own.partitions_def
        self.partition_mapping = dict(self.definition.mappings) or None
        self.is_async = self.definition.is_async

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Decorate a function or, once there is one, call it."""
        if self.definition.verb is None and len(args) == 1:
            return Task(args[0], self.name or None, **self._settings)
        return call_or_wire(self.definition, args, kwargs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


@dataclass(frozen=True)
class Command:
    command: str | Sequence[str]
    env: Mapping[str, str] | None
    cwd: str | os.PathLike[str] | None

    def __call__(self) -> str:
        done = subprocess.run(
            self.command,
            shell=isinstance(self.command, str),
            env={**os.environ, **(self.env or {})},
            cwd=self.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        # Text mode would turn each carriage return into a newline.
        out, err = (
            raw.decode(locale.getpreferredencoding(False), "replace")
            for raw in (done.stdout, done.stderr)
        )
        if done.returncode:
            raise OSError(f"The command exited with code {done.returncode}: {err.strip()}")
        sys.stderr.write(err)
        return out.removesuffix(os.linesep)


class BashTask(Task):
    """Runs a program and gives its stdout. A string goes to the shell, and a list does not."""

    def __init__(
        self,
        name: str,
        command: str | Sequence[str],
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        **settings: Unpack[TaskSettings],
    ) -> None:
        words = command if isinstance(command, list | tuple) else [command]
        if not command or not all(isinstance(word, str | os.PathLike) for word in words):
            raise TaskDefinitionError(f"{name}: give the command as a str or a list of str.")
        if not isinstance(env, Mapping | None) or not all(
            isinstance(text, str) for entry in (env or {}).items() for text in entry
        ):
            raise TaskDefinitionError(f"{name}: give env as a dict of str to str.")
        super().__init__(Command(command, env, cwd), name, **settings)
        self.command = command
        self.env = env
        self.cwd = cwd


def as_task(item: object) -> Task:
    if not isinstance(item, Task) or item.definition.verb is None or not item.name:
        raise TaskDefinitionError(
            f"{getattr(item, '__name__', item)!r} is no task. "
            "Decorate a function with @rs.Task, and list assets under assets=."
        )
    return item
