"""When an asset should run by itself, as a tree that `rivers.automation` evaluates."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from rivers.definitions.cron import Cron
from rivers.exceptions import AssetDefinitionError


def _leaf(kind: str) -> Callable[[], AutomationCondition]:
    return staticmethod(lambda: AutomationCondition(kind))


@dataclass(frozen=True)
class AutomationCondition:
    kind: str
    operands: tuple[AutomationCondition, ...] = ()
    cron: Cron | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(operand, AutomationCondition) for operand in self.operands):
            raise AssetDefinitionError(
                "A condition goes only with others. Call each, as in AutomationCondition.missing()."
            )

    missing = _leaf("missing")
    stale = _leaf("stale")
    in_progress = _leaf("in_progress")
    in_flight = _leaf("in_flight")
    execution_failed = _leaf("execution_failed")
    newly_updated = _leaf("newly_updated")
    newly_requested = _leaf("newly_requested")
    will_be_requested = _leaf("will_be_requested")
    code_version_changed = _leaf("code_version_changed")
    data_version_changed = _leaf("data_version_changed")
    in_latest_time_window = _leaf("in_latest_time_window")

    @staticmethod
    def cron_tick_passed(cron_schedule: str, timezone: str | None = None) -> AutomationCondition:
        try:
            return AutomationCondition("cron_tick_passed", cron=Cron(cron_schedule, timezone))
        except ValueError as problem:
            raise AssetDefinitionError(str(problem)) from None

    @staticmethod
    def any_deps_match(condition: AutomationCondition) -> AutomationCondition:
        return AutomationCondition("any_deps_match", (condition,))

    @staticmethod
    def all_deps_match(condition: AutomationCondition) -> AutomationCondition:
        return AutomationCondition("all_deps_match", (condition,))

    @classmethod
    def any_deps_updated(cls) -> AutomationCondition:
        """But for an update that the asset has taken in already, as by running in the same run."""
        unseen = cls.any_deps_match(cls.newly_updated()) & ~(cls.newly_updated() & cls("usable"))
        return (unseen | cls.any_deps_match(cls.will_be_requested())).with_label("any deps updated")

    @classmethod
    def any_deps_missing(cls) -> AutomationCondition:
        missing = cls.missing() & ~cls.will_be_requested()
        return cls.any_deps_match(missing).with_label("any deps missing")

    @classmethod
    def any_deps_in_progress(cls) -> AutomationCondition:
        return cls.any_deps_match(cls.in_progress()).with_label("any deps in progress")

    @classmethod
    def _once_ready(cls, due: AutomationCondition) -> AutomationCondition:
        usable = (cls("usable") & ~cls.in_flight()) | cls.will_be_requested()
        inputs = cls.all_deps_match(usable).with_label("its inputs are current, or will be")
        return due & cls.in_latest_time_window() & ~cls.in_flight() & inputs

    @classmethod
    @functools.cache
    def eager(cls) -> AutomationCondition:
        due = (cls.missing() | cls.stale()).with_label("missing or stale")
        return (cls._once_ready(due) & ~cls.execution_failed()).with_label("eager")

    @classmethod
    def on_missing(cls) -> AutomationCondition:
        return (cls._once_ready(cls.missing()) & ~cls.execution_failed()).with_label("on missing")

    @classmethod
    def on_cron(cls, cron_schedule: str, timezone: str | None = None) -> AutomationCondition:
        """Once for each tick, so a failure is tried again at the next tick and no sooner."""
        tick = cls.cron_tick_passed(cron_schedule, timezone)
        due = (tick & cls.in_latest_time_window()).with_label(str(tick)).since_last_handled()
        return cls._once_ready(due).with_label(f"on cron {cron_schedule}")

    def _joined(self, kind: str, other: AutomationCondition) -> AutomationCondition:
        own = self.operands if self.kind == kind and not self.label else (self,)
        return AutomationCondition(kind, (*own, other))

    def __and__(self, other: AutomationCondition) -> AutomationCondition:
        return self._joined("all_of", other)

    def __or__(self, other: AutomationCondition) -> AutomationCondition:
        return self._joined("any_of", other)

    def __invert__(self) -> AutomationCondition:
        return AutomationCondition("not", (self,))

    def __bool__(self) -> bool:
        raise AssetDefinitionError(
            "Join conditions with &, | and ~, not with `and`, `or` and `not`."
        )

    def newly_true(self) -> AutomationCondition:
        return AutomationCondition("newly_true", (self,))

    def since(self, reset: AutomationCondition) -> AutomationCondition:
        """True from when this was true until `reset` is. If both are at once, this wins."""
        return AutomationCondition("since", (self, reset))

    def since_last_handled(self) -> AutomationCondition:
        """Until the asset is requested, or is updated by anything else."""
        handled = AutomationCondition("handled")
        return self.since(handled).with_label(f"{self} since it was last handled")

    def with_label(self, text: str) -> AutomationCondition:
        return replace(self, label=text)

    @functools.cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset({self.kind}).union(*(operand.kinds for operand in self.operands))

    def __str__(self) -> str:
        if self.label is None and self.kind == "not":
            return f"not {self.operands[0]}"
        return self.label or self.kind.replace("_", " ") + (
            f" {self.cron.text}" if self.cron else ""
        )
