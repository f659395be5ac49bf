"""What `%rivers config` shows and sets."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path, PurePath
from typing import Any, Self

from rivers import Executor, RunQueueConfig
from rivers.definitions.compute import parse_quantity
from rivers.definitions.executors import EXECUTORS, Dask, InProcess, Parallel
from rivers.exceptions import ConfigurationError
from rivers.repository.arguments import as_mapping, checked_pool_limits
from rivers.spelling import suggest


@dataclass(frozen=True)
class Settings:
    pipeline: str
    store: Path
    store_limit: str | int = "10GB"
    executor: Executor | None = None
    workers: int | None = None
    resources: str | Mapping[str, object] | None = None
    """A dict, or the name of a variable that holds one, which is then followed."""
    pool_limits: Mapping[str, int] | None = None
    run_queue: RunQueueConfig | None = None
    auto_register: bool = True

    @classmethod
    def for_notebook(cls, namespace: Mapping[str, Any]) -> Self:
        places = (namespace.get("__vsc_ipynb_file__"), namespace.get("__session__"))
        file = next(filter(None, (*places, os.environ.get("JPY_SESSION_NAME"))), "notebook")
        return cls(PurePath(file).name.removesuffix(".ipynb"), Path.cwd() / ".rivers")

    def changed(self, changes: Mapping[str, Any], namespace: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(self)]
        for key in changes.keys() - set(known):
            raise ConfigurationError(f"{key!r} is no setting. {suggest(key, known)}")
        new = replace(
            self, **{key: _READERS[key](value, namespace) for key, value in changes.items()}
        )
        new.resource_objects(namespace)
        return new

    def resource_objects(self, namespace: Mapping[str, Any]) -> dict[str, object]:
        if isinstance(self.resources, str) and self.resources not in namespace:
            raise ConfigurationError(
                f"resources={self.resources} names no variable. Put the resources in a dict, as "
                "in RESOURCES = {'db': Database()}, and set resources=RESOURCES."
            )
        given = namespace[self.resources] if isinstance(self.resources, str) else self.resources
        return as_mapping("resources", given)

    def described(self) -> dict[str, str]:
        name = "in_process" if isinstance(self.executor, InProcess) else "parallel"
        if isinstance(self.executor, Dask):
            given = self.executor.cluster
            name = "dask" if given is None else str(given).replace("tcp://", "dask://")
        resources = (
            self.resources if isinstance(self.resources, str) else ", ".join(self.resources or ())
        )
        limits = ",".join(f"{pool}:{limit}" for pool, limit in (self.pool_limits or {}).items())
        return {
            "executor": name,
            "workers": str(self.workers or getattr(self.executor, "max_workers", None) or "auto"),
            "pipeline": self.pipeline,
            "store": str(self.store),
            "store_limit": str(self.store_limit),
            "resources": resources or "none",
            "pool_limits": limits or "none",
            "run_queue": f"{(self.run_queue or RunQueueConfig()).max_concurrent_runs} at once",
            "auto_register": str(self.auto_register).lower(),
        }


def with_workers(executor: Executor, workers: int | None) -> Executor:
    return (
        replace(executor, max_workers=workers)
        if workers and isinstance(executor, Parallel)
        else executor
    )


def read_executor(value: Any, _: object = None) -> Executor:
    if isinstance(value, Executor):
        return value
    if re.match(r"(?i)(dask|tcp|tls)://", str(value)):
        return Dask(re.sub(r"\w+", lambda scheme: scheme[0].lower(), str(value), count=1))
    name = str(value).lower().replace("-", "_")
    if name == "dask":
        return Dask()
    if name not in EXECUTORS:
        known = *EXECUTORS, "dask", "dask://HOST:PORT"
        raise ConfigurationError(f"{value!r} is no executor. {suggest(name, known)}")
    return EXECUTORS[name]()


def read_workers(value: Any, _: object = None) -> int | None:
    if value in (None, "auto"):
        return None
    if not str(value).isdecimal() or int(value) < 1:
        raise ConfigurationError(f"workers is {value!r}. Give a whole number, 1 or more, or auto.")
    return int(value)


def _text(value: Any, _: object) -> str:
    if not str(value).strip():
        raise ConfigurationError("pipeline and store cannot be empty. Give a name.")
    return str(value)


def _folder(value: Any, _: object) -> Path:
    folder = Path(_text(value, _)).expanduser().absolute()
    if folder.is_file():
        raise ConfigurationError(f"store is {value!r}, which is a file. Give a folder.")
    return folder


def _size(value: Any, _: object) -> Any:
    if parse_quantity(value) is None:
        raise ConfigurationError(f"store_limit is {value!r}. Give a size, such as 10GB.")
    return value


def _switch(value: Any, _: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ConfigurationError(f"auto_register is {value!r}. Give true or false.")
    return word in ("true", "on", "yes", "1")


def _pool_limits(value: Any, namespace: Mapping[str, Any]) -> dict[str, int]:
    if not isinstance(value, str) or value in namespace:
        return checked_pool_limits(namespace[value] if isinstance(value, str) else value)
    entries = [entry for entry in value.strip("{}").split(",") if entry.strip() not in ("", "none")]
    pairs = [re.fullmatch(r"""\s*["']?(.+?)["']?\s*[:=]\s*(\d+)\s*""", entry) for entry in entries]
    if not all(pairs):
        raise ConfigurationError(f"pool_limits is {value!r}. Write it as in db:2,api:4.")
    return checked_pool_limits({pair[1]: int(pair[2]) for pair in pairs if pair})


def _run_queue(value: Any, namespace: Mapping[str, Any]) -> RunQueueConfig:
    given = namespace.get(value) if isinstance(value, str) else value
    if not isinstance(given, RunQueueConfig):
        raise ConfigurationError(
            f"run_queue is {value!r}. Name a variable that holds an rs.RunQueueConfig."
        )
    return given


_READERS: dict[str, Any] = {
    "executor": read_executor,
    "workers": read_workers,
    "pipeline": _text,
    "store": _folder,
    "store_limit": _size,
    "resources": lambda value, _: None if value in ("", "none") else value,
    "pool_limits": _pool_limits,
    "run_queue": _run_queue,
    "auto_register": _switch,
}
