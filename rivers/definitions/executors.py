"""The choice of where steps run. `rivers.executors` carries it out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from rivers.definitions.compute import check_limit
from rivers.exceptions import ConfigurationError


class Executor:
    InProcess: ClassVar[type[InProcess]]
    Parallel: ClassVar[type[Parallel]]
    Dask: ClassVar[type[Dask]]

    @staticmethod
    def in_process() -> Executor:
        """One step at a time on the calling thread. Async steps overlap."""
        return InProcess()

    @staticmethod
    def parallel(
        max_workers: int | None = None, max_async_concurrent: int | None = None
    ) -> Executor:
        """Warm worker processes, by default one for each CPU that this process may use."""
        return Parallel(max_workers, max_async_concurrent)

    @staticmethod
    def dask(cluster: object = None) -> Executor:
        """On the cluster of an address or a `Client`, or else on a local one."""
        return Dask(cluster)


@dataclass(frozen=True)
class InProcess(Executor):
    pass


@dataclass(frozen=True)
class Parallel(Executor):
    max_workers: int | None = None
    max_async_concurrent: int | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None:
                check_limit(f"Executor.parallel: {name}", limit)


@dataclass(frozen=True)
class Dask(Executor):
    cluster: object = None

    def __post_init__(self) -> None:
        if isinstance(self.cluster, str):
            object.__setattr__(self, "cluster", self.cluster.replace("dask://", "tcp://", 1))
        elif self.cluster is not None and not hasattr(self.cluster, "scheduler_info"):
            raise ConfigurationError(
                f"Executor.dask cannot take a {type(self.cluster).__name__}. Give a scheduler's "
                "address, a distributed.Client or a cluster."
            )


Executor.Dask = Dask
Executor.InProcess = InProcess
Executor.Parallel = Parallel

EXECUTORS: dict[str, type[Executor]] = {"in_process": InProcess, "parallel": Parallel}
EXECUTOR_KEY = "rivers/executor"
NODE_EXECUTOR_KEY = "rivers/node/executor"
