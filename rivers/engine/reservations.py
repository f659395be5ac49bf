"""The pools and the share of the machine that each step needs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from rivers.exceptions import ConfigurationError
from rivers.executors.pool import cpu_count
from rivers.planning.step import Step

_READERS = 1_000_000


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


def reservations(step: Step, pools: Mapping[str, int], limits: dict[str, int]) -> dict[str, int]:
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
    # A handler keeps one copy, so a writer has it alone, and readers share it.
    written = {output.name for output in step.outputs}
    for name, _ in handled(step):
        if name not in written or not (step.mapped or step.role == "external"):
            limits[f"the stored value of {name}"] = _READERS
            needs[f"the stored value of {name}"] = _READERS if name in written else 1
    compute = step.definition.compute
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
