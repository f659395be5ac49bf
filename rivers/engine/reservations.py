"""The pools and the share of the machine that each step needs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from rivers.definitions.actions import ActionConcurrency
from rivers.exceptions import ConfigurationError
from rivers.executors.pool import cpu_count
from rivers.planning.graph import Graph
from rivers.planning.step import Step

_READERS = 1_000_000
_EXCLUSIVE = ActionConcurrency.Exclusive


def _machine(kind: str) -> int:
    if kind == "cpu":
        return cpu_count()
    if kind == "gpu":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible is None:
            return len(list(Path("/dev").glob("nvidia[0-9]*")))
        return sum(device.strip() not in ("", "-1") for device in visible.split(","))
    import psutil

    quota = Path("/sys/fs/cgroup/memory.max")
    limit = quota.read_text().strip() if quota.exists() else "max"
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 1 << 62)


def handled(step: Step) -> Iterator[tuple[str, object]]:
    """The name and the handler of each value that the step reads or writes through one."""
    sources = (a.value for a in step.arguments if a.kind in ("upstream", "self"))
    for value in (*sources, *step.outputs):
        if value.io_handler is not None:
            yield value.name, value.io_handler


def _lock(name: str) -> str:
    return f"the stored value of {name}"


def _locks(step: Step, graph: Graph) -> Iterator[tuple[str, bool]]:
    """A writer or an exclusive action has a value alone, and readers share it.

    The built-in store keeps every version, so it needs that only where an action asks for it.
    """

    def is_guarded(name: str, handler: object) -> bool:
        actions = graph.producer[name].definition.actions.get(name)
        return handler is not None or bool(
            actions and any(a.concurrency is _EXCLUSIVE for a in actions.values())
        )

    for argument in step.arguments:
        if argument.kind == "upstream" and is_guarded(*argument.value[:2]):
            yield argument.value.name, False
    for output in () if step.mapped or step.role == "external" else step.outputs:
        if is_guarded(output.name, output.io_handler):
            yield output.name, step.action is None or step.action.concurrency is _EXCLUSIVE


def locked_parts(step: Step) -> dict[str, str]:
    """A step that touches one partition of a value locks only that."""
    keys = {name: reading.keys for name, reading in step.reads.items()}
    for output in step.outputs:
        keys[output.name] = step.keys
    return {_lock(name): own[0] for name, own in keys.items() if len(own) == 1 and own[0]}


def within_run(step: Step, reserved: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """The scheduler counts whole values, and leaves it to the storage to tell partitions apart."""
    for name, amount in reserved.items():
        yield name, 1 if step.share and name.startswith(_lock("")) else amount


def reservations(
    step: Step, graph: Graph, pools: Mapping[str, int], limits: dict[str, int]
) -> dict[str, int]:
    """What the step holds while it runs, against all runs on the storage. Adds to `limits`."""
    needs: dict[str, int] = {}
    for pool, slots in (pair for output in step.outputs for pair in output.pool):
        if pool in pools:
            if slots > pools[pool]:
                raise ConfigurationError(
                    f"{step.key}: it needs {slots} slots of the pool {pool!r}, which has "
                    f"{pools[pool]}, so it could never start. Raise the limit or lower pool_slots."
                )
            name = f"the pool {pool}"
            limits[name], needs[name] = pools[pool], max(slots, needs.get(name, 0))
    for name, is_alone in _locks(step, graph):
        limits[_lock(name)] = _READERS
        needs[_lock(name)] = _READERS if is_alone else needs.get(_lock(name), 1)

    return needs


def machine_share(step: Step, limits: dict[str, int]) -> dict[str, int]:
    """The same, for the part of this machine that it asks for."""
    needs, compute = {}, step.definition.compute
    for kind, amount in compute.amounts().items() if compute else ():
        name = f"free {kind}"
        if name not in limits:
            limits[name] = _machine(kind) * 1000
        if amount > limits[name]:
            raise ConfigurationError(
                f"{step.key}: it asks for {kind}={getattr(compute, kind)!r} and this machine has "
                f"{limits[name] // 1000:,}, so it could never start. Lower its compute."
            )
        if amount:
            needs[name] = amount
    return needs
