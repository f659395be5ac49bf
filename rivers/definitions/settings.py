"""Which settings each kind of definition takes, and the one check and normal form of each."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol, runtime_checkable

from rivers.definitions.compute import Compute
from rivers.definitions.conditions import AutomationCondition
from rivers.definitions.executors import EXECUTOR_KEY, EXECUTORS, NODE_EXECUTOR_KEY
from rivers.definitions.hooks import Hook
from rivers.definitions.retries import RetryPolicy
from rivers.exceptions import AssetDefinitionError, TaskDefinitionError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.partitions.mappings import PartitionMapping
from rivers.partitions.strategies import BackfillStrategy
from rivers.spelling import suggest

Kind = Literal["single", "multi", "graph", "external", "task"]


@runtime_checkable
class IOHandler(Protocol):
    def handle_output(self, context: Any, obj: Any) -> None: ...

    def load_input(self, context: Any) -> Any: ...


_DESCRIBING = {"name", "tags", "kinds", "group", "metadata", "io_handler", "partitions_def"}
_PRODUCING = _DESCRIBING | {
    "automation_condition",
    "actions",
    "hooks",
    "cache",
    "code_version",
    "deps",
    "retry",
}
ACCEPTED: dict[str, set[str]] = {
    "single": _PRODUCING | {"compute", "pool", "pool_slots", "backfill_strategy"},
    "multi": _PRODUCING | {"compute", "output_defs"},
    "graph": _PRODUCING | {"node_io_handler"},
    "external": _DESCRIBING | {"automation_condition", "hooks", "cache"},
    "task": {"name", "tags", "io_handler", "retry", "partitions_def", "partition_mapping"},
    "output": _DESCRIBING
    | {"code_version", "pool", "pool_slots", "deps", "type_hint", "actions", "partition_mapping"},
}
ASSET_SETTINGS = ACCEPTED["single"] | ACCEPTED["multi"] | ACCEPTED["graph"]


class _Expected(Exception):
    """Says what a setting should have been."""


def _instance(kind: Any, expected: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kind):
            raise _Expected(expected)
        return value

    return check


def _name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^\x00-\x1f]+", value):
        raise _Expected("a non-empty str on one line")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise _Expected("a str or a list of str")
    return tuple(dict.fromkeys(texts))


def _metadata(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(
        isinstance(text, str) for entry in value.items() for text in entry
    ):
        raise _Expected("a dict of str to str")
    for key in (EXECUTOR_KEY, NODE_EXECUTOR_KEY):
        if value.get(key, "parallel") not in EXECUTORS:
            raise _Expected(f"{' or '.join(map(repr, EXECUTORS))} under {key!r}")
    return dict(value)


def _handler(value: Any) -> Any:
    if isinstance(value, type):
        raise _Expected(f"an instance, as in {value.__name__}()")
    if not isinstance(value, str) and not (
        hasattr(value, "handle_output") and hasattr(value, "load_input")
    ):
        raise _Expected("an IO handler, with handle_output and load_input, or a resource's name")
    return value


def _hooks(value: Any) -> tuple[Hook, ...]:
    if not isinstance(value, list | tuple) or not all(
        isinstance(hook, Hook) and hook.func for hook in value
    ):
        raise _Expected("a list of functions decorated with @rs.Hook.success or @rs.Hook.failure")
    return tuple(value)


def _pool_slots(value: Any) -> Any:
    counts = value.values() if isinstance(value, Mapping) else [value]
    if not all(isinstance(count, int) and count >= 1 for count in counts):
        raise _Expected("a whole number, 1 or more, or a dict of them by pool")
    return value


def _mappings(value: Any) -> dict[str, PartitionMapping]:
    if not isinstance(value, Mapping) or not all(
        isinstance(mapping, PartitionMapping) for mapping in value.values()
    ):
        raise _Expected("a dict of rs.PartitionMapping, by the name of the input")
    return dict(value)


def trust_seconds(cache: str) -> float | None:
    """The length of a duration such as `90s`, `15m`, `1h30m` or `2d`, or None if it is not one."""
    units = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
    term = r"\s*(\d+(?:\.\d+)?)\s*([smhdw])\s*"
    if not re.fullmatch(f"(?:{term})+", cache.lower()):
        return None
    return sum(float(number) * units[unit] for number, unit in re.findall(term, cache.lower()))


def _cache(value: Any) -> Any:
    if not isinstance(value, bool) and not (isinstance(value, str) and trust_seconds(value)):
        raise _Expected("True, False, or a duration such as '90s', '15m', '1h' or '2d'")
    return value


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "name": _name,
    "tags": _texts,
    "kinds": _texts,
    "pool": _texts,
    "pool_slots": _pool_slots,
    "group": _instance(str, "a str"),
    "code_version": _instance(str, "a str"),
    "metadata": _metadata,
    "io_handler": _handler,
    "node_io_handler": _handler,
    "hooks": _hooks,
    "cache": _cache,
    "deps": _instance(list | tuple, "a list of names, classes or DepDefs"),
    "output_defs": _instance(list | tuple, "a list of rs.AssetDef"),
    "retry": _instance(RetryPolicy | str, "an rs.RetryPolicy, or the name of one"),
    "compute": _instance(Compute, "an rs.Compute"),
    "partitions_def": _instance(
        PartitionsDefinition | str, "an rs.PartitionsDefinition, or the name of one"
    ),
    "partition_mapping": _mappings,
    "backfill_strategy": _instance(BackfillStrategy, "an rs.BackfillStrategy"),
    "automation_condition": _instance(
        AutomationCondition, "one, as in rs.AutomationCondition.eager()"
    ),
    "actions": _instance(list | tuple, "a list of rs.AssetAction"),
    "type_hint": lambda hint: hint,
}


def check_settings(kind: str, owner: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are not None, each in its normal form."""
    refusal = TaskDefinitionError if kind == "task" else AssetDefinitionError
    checked = {}
    for setting, value in given.items():
        if setting not in _CHECKS:
            raise refusal(f"{owner}: {setting!r} is no setting. {suggest(setting, ACCEPTED[kind])}")
        if value is None:
            continue
        if setting not in ACCEPTED[kind]:
            movable = kind == "multi" and setting in ACCEPTED["output"]
            raise refusal(
                f"{owner}: {describe(kind)} takes no {setting!r}. "
                + ("Set it on each output's rs.AssetDef." if movable else "Remove it.")
            )
        try:
            checked[setting] = _CHECKS[setting](value)
        except _Expected as expected:
            raise refusal(
                f"{owner}: this {type(value).__name__} cannot be its {setting}. Give {expected}."
            ) from None
    if "pool" in checked or "pool_slots" in checked:
        checked["pool"] = _pair(owner, checked.get("pool", ()), checked.pop("pool_slots", 1))
    return checked


def _pair(owner: str, pools: tuple[str, ...], slots: Any) -> tuple[tuple[str, int], ...]:
    by_pool = slots if isinstance(slots, Mapping) else dict.fromkeys(pools, slots)
    if not pools or by_pool.keys() - pools:
        raise AssetDefinitionError(
            f"{owner}: pool_slots is set for a pool that it is not in. Name that pool in `pool`."
        )
    return tuple((pool, by_pool.get(pool, 1)) for pool in pools)


def describe(kind: str) -> str:
    special = {"task": "a task", "output": "an AssetDef", "external": "an external asset"}
    return special.get(kind, f"a {kind} asset")


@functools.lru_cache(maxsize=32768)
def snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", class_name).lower()
