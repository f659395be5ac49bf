"""Verbs that an asset has beside the one that makes it, such as `optimize` or `delete`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from typing import Any, TypedDict, Unpack

from rivers.definitions.retries import RetryPolicy
from rivers.exceptions import AssetDefinitionError

RESERVED = ("materialize", "observe", "compose")


class Outcome(Enum):
    Unchanged = "Unchanged"
    MayMaterialize = "MayMaterialize"
    Unmaterialize = "Unmaterialize"


class ActionConcurrency(Enum):
    Shared = "Shared"
    Exclusive = "Exclusive"


class ActionOrdering(Enum):
    Unordered = "Unordered"
    UpstreamFirst = "UpstreamFirst"
    DownstreamFirst = "DownstreamFirst"


class ActionPartitioning(Enum):
    Required = "Required"
    Keyless = "Keyless"
    Optional = "Optional"


@dataclass(frozen=True, eq=False)
class AssetAction:
    """Call it on a function to finish it. One that is finished calls its function."""

    name: str
    outcome: Outcome
    _: KW_ONLY
    concurrency: ActionConcurrency = ActionConcurrency.Shared
    ordering: ActionOrdering = ActionOrdering.Unordered
    partitioning: ActionPartitioning = ActionPartitioning.Required
    retry: RetryPolicy | str | None = None
    description: str | None = None
    fn: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name in RESERVED:
            raise AssetDefinitionError(
                f"{self.name!r} cannot name an action. Give a str other than {', '.join(RESERVED)}."
            )
        for setting, kind in _KINDS.items():
            if not isinstance(getattr(self, setting), kind):
                options = ", ".join(f"rs.{kind.__name__}.{member.name}" for member in kind)
                raise AssetDefinitionError(
                    f"The action {self.name!r}: give {setting} as {options}."
                )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.fn is not None:
            return self.fn(*args, **kwargs)
        if len(args) != 1 or not (callable(args[0]) or isinstance(args[0], classmethod)):
            raise AssetDefinitionError(f"The action {self.name!r} has no function. Decorate one.")
        return replace(self, name=self.name or args[0].__name__, fn=args[0])

    def __get__(self, _: object, owner: type) -> AssetAction:
        if isinstance(self.fn, classmethod | staticmethod):
            return replace(self, fn=self.fn.__get__(None, owner))
        return self


_KINDS: dict[str, type[Enum]] = {
    "outcome": Outcome,
    "concurrency": ActionConcurrency,
    "ordering": ActionOrdering,
    "partitioning": ActionPartitioning,
}


class _Settings(TypedDict, total=False):
    concurrency: ActionConcurrency
    ordering: ActionOrdering
    partitioning: ActionPartitioning
    retry: RetryPolicy | str | None
    description: str | None


def action(
    *misplaced: object,
    outcome: Outcome | None = None,
    name: str | None = None,
    **settings: Unpack[_Settings],
) -> Callable[[Any], AssetAction]:
    """Marks a classmethod as an action, which is named after it."""
    if misplaced or outcome is None:
        raise AssetDefinitionError(
            "rs.action needs an outcome, as in @rs.action(outcome=rs.Outcome.Unchanged)."
        )
    return AssetAction(name or "", outcome, **settings)


def by_verb(owner: str, actions: Iterable[AssetAction]) -> dict[str, AssetAction]:
    found: dict[str, AssetAction] = {}
    for each in actions:
        if not isinstance(each, AssetAction) or each.fn is None:
            raise AssetDefinitionError(
                f"{owner}: {each!r} is no action. Give rs.AssetAction(name, outcome)(function)."
            )
        if found.setdefault(each.name, each) is not each:
            raise AssetDefinitionError(
                f"{owner}: it has two different actions named {each.name!r}. Keep one."
            )
    return found


def actions_of_class(cls: type) -> list[AssetAction]:
    """For each verb, the action of the most derived class that declares it."""
    found: dict[str, AssetAction] = {}
    verbs: dict[str, str] = {}
    bases = [
        b for b in cls.__mro__ if not b.__module__.startswith(("builtins", "rivers.definitions"))
    ]
    if not any(map(_may_declare_actions, bases)):
        return []
    for base in reversed(bases):
        body = vars(base)
        attributes = {name: item for name, item in body.items() if isinstance(item, AssetAction)}
        listed = body.get("actions") or ()
        listed = listed if isinstance(listed, list | tuple) else ()
        own = by_verb(base.__name__, [*listed, *attributes.values()])
        _refuse_mistakes(base, attributes, {*found, *verbs} - attributes.keys() - own.keys())
        for name in attributes.keys() & verbs.keys():
            found.pop(verbs[name], None)
        verbs |= {name: item.name for name, item in attributes.items()}
        found |= own
    return [each.__get__(None, cls) for each in found.values()]


def _may_declare_actions(cls: type) -> bool:
    values = [v.__func__ if type(v) is classmethod else v for v in vars(cls).values()]
    return "actions" in vars(cls) or AssetAction in map(type, values)


def _refuse_mistakes(cls: type, attributes: Mapping[str, AssetAction], inherited: set[str]) -> None:
    for name, value in vars(cls).items():
        function = attributes[name].fn if name in attributes else None
        is_method = inspect.isfunction(function) and function.__code__.co_varnames[:1] in (
            ("cls",),
            ("self",),
        )
        if is_method or isinstance(getattr(value, "__func__", None), AssetAction):
            raise AssetDefinitionError(
                f"{cls.__name__}: the action {name!r} is not a classmethod. "
                "Put @rs.action(...) first, and @classmethod below it."
            )
        if name in inherited:
            raise AssetDefinitionError(
                f"{cls.__name__}: {name!r} hides an inherited action, and is not one itself. "
                "Mark it with @rs.action, or give it another name."
            )
