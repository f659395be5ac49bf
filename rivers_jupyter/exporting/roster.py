"""The `CodeRepository(...)` call that gathers the notebook's definitions and settings."""

import functools
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from rivers import CodeRepository, Executor, RunQueueConfig
from rivers.definitions.executors import Dask, InProcess, Parallel
from rivers.exceptions import ConfigurationError
from rivers_jupyter.exporting.layout import quoted, wrapped
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.registry import LISTED_AS, name_in_pipeline


def _ways_to(expression: str, value: Any) -> Iterator[tuple[int, str]]:
    """An expression for it, and for each thing in it, by that thing's id."""
    yield id(value), expression
    if isinstance(value, CodeRepository):
        for name, asset in value.assets.items():
            yield id(asset.definition.source_class or asset), f"{expression}.assets[{quoted(name)}]"
        for keyword in LISTED_AS[1:]:
            yield from _ways_to(f"{expression}.{keyword}", getattr(value, keyword))
    elif isinstance(value, ModuleType):
        public = {name: item for name, item in vars(value).items() if not name.startswith("_")}
        yield from ((id(item), f"{expression}.{name}") for name, item in public.items())
        for name in (name for name in public if isinstance(public[name], CodeRepository)):
            yield from _ways_to(f"{expression}.{name}", public[name])
    elif isinstance(value, Mapping | list | tuple):
        for key in value if isinstance(value, Mapping) else range(len(value)):
            index = quoted(key) if isinstance(key, str) else repr(key)
            yield from _ways_to(f"{expression}[{index}]", value[key])


class Roster:
    def __init__(self, pipeline: Pipeline, namespace: Mapping[str, Any], rs: str) -> None:
        self._pipeline, self._namespace, self._rs = pipeline, namespace, rs
        self._wholes: dict[str, list[str]] = {}
        """What a starred list or dict stands for."""
        self._ways = {id(value): name for name, value in pipeline.registry.scanner.live.items()}
        for item in pipeline.registry.named.values():
            name = item if isinstance(item, str) else self._variable(item)
            if name and name.partition(".")[0] in namespace:
                first, *path = name.split(".")
                value = functools.reduce(getattr, path, namespace[first])
                for identity, way in _ways_to(name, value):
                    self._ways.setdefault(identity, way)
                if isinstance(value, Mapping | list | tuple) and value:
                    items = value.values() if isinstance(value, Mapping) else value
                    whole = f"*{name}" + ".values()" * isinstance(value, Mapping)
                    self._wholes[whole] = [self._ways[id(each)] for each in items]

    def _variable(self, value: object) -> str | None:
        names = (n for n, held in self._namespace.items() if held is value and n[0] != "_")
        return next(names, None)

    def _way(self, value: object, label: object) -> str:
        way = self._ways.get(id(value)) or self._variable(value)
        if way is None:
            raise ConfigurationError(
                f"Cannot export {label}: no variable leads to it. Keep it in a variable or a list, "
                "and register that."
            )
        return way

    def _listed(self, keyword: str) -> list[str]:
        contents = self._pipeline.contents
        names = map(name_in_pipeline, getattr(contents, keyword))
        ways = [self._way(contents.origins[str(name)], name) for name in names]
        for whole, parts in self._wholes.items():
            if set(parts) <= set(ways):
                rest = set(parts[1:])
                ways = [whole if way == parts[0] else way for way in ways if way not in rest]
        return ways

    def _settings(self) -> Iterator[str]:
        settings, repos = self._pipeline.settings, self._pipeline.contents.repositories
        repo = self._pipeline.current()
        if repo.default_executor != Executor.parallel():
            yield f"default_executor={self._executor(repo.default_executor)}"
        for keyword in ("resources", "partition_defs", "retries"):
            sources = [f"{self._way(r, r)}.{keyword}" for r in repos if getattr(r, keyword)]
            if keyword == "resources" and isinstance(settings.resources, str):
                sources.append(settings.resources)
            elif keyword == "resources" and settings.resources:
                sources.append(self._resources(settings.resources))
            if sources:
                yield f"{keyword}={' | '.join(sources)}"
        if repo.default_retry_policy:
            yield f"default_retry_policy={self._way(repos[-1], repos[-1])}.default_retry_policy"
        if settings.run_queue:
            yield f"run_queue={self._way(settings.run_queue, 'the run_queue')}"
        elif repo.run_queue != RunQueueConfig():
            yield f"run_queue={self._way(repos[-1], repos[-1])}.run_queue"
        if limits := [f"{quoted(pool)}: {limit}" for pool, limit in repo.pool_limits.items()]:
            yield wrapped("pool_limits={", limits, "}", "    ")

    def _resources(self, resources: Any) -> str:
        entries = (
            f"{quoted(n)}: {self._way(v, f'the resource {n!r}')}" for n, v in resources.items()
        )
        return self._variable(resources) or f"{{{', '.join(entries)}}}"

    def _executor(self, executor: Executor) -> str:
        if isinstance(executor, InProcess):
            return f"{self._rs}.Executor.in_process()"
        if isinstance(executor, Parallel):
            limits = (f"{name}={limit}" for name, limit in vars(executor).items() if limit)
            return f"{self._rs}.Executor.parallel({', '.join(limits)})"
        assert isinstance(executor, Dask)
        given = executor.cluster
        cluster = (
            quoted(given) if isinstance(given, str) else given and self._way(given, "the cluster")
        )
        return f"{self._rs}.Executor.dask({cluster or ''})"

    def call(self) -> str:
        lists = {keyword: self._listed(keyword) for keyword in LISTED_AS}
        arguments = [
            wrapped(f"{keyword}=[", ways, "]", "    ")
            for keyword, ways in lists.items()
            if ways or keyword == "assets"
        ]
        return wrapped(f"repo = {self._rs}.CodeRepository(", [*arguments, *self._settings()], ")")
