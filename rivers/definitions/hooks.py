"""Functions that run in the calling process after a step succeeds or fails."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from rivers.exceptions import AssetDefinitionError


@dataclass(frozen=True, eq=False)
class Hook:
    func: Callable[..., Any] | None
    name: str

    hook_type: ClassVar[str]
    Success: ClassVar[type[Hook]]
    Failure: ClassVar[type[Hook]]

    @staticmethod
    def success(func: Callable[..., Any] | None = None, *, name: str | None = None) -> Hook:
        hook = Success(None, name or "")
        return hook if func is None else hook._wrap(func)

    @staticmethod
    def failure(func: Callable[..., Any] | None = None, *, name: str | None = None) -> Hook:
        hook = Failure(None, name or "")
        return hook if func is None else hook._wrap(func)

    def __call__(self, argument: Any) -> Any:
        """Decorate a function or, once there is one, call it with a context."""
        return self._wrap(argument) if self.func is None else self.func(argument)

    def _wrap(self, func: Callable[..., Any]) -> Hook:
        if not callable(func):
            raise AssetDefinitionError(
                f"Hook.{self.hook_type} takes a function, not {func!r}. To name the hook, "
                f"write @rs.Hook.{self.hook_type}(name=...)."
            )
        return replace(self, func=func, name=self.name or getattr(func, "__name__", "hook"))


class Success(Hook):
    hook_type = "success"


class Failure(Hook):
    hook_type = "failure"


Hook.Success = Success
Hook.Failure = Failure
