"""Traces a graph asset's `compose`: inside it, calling a task wires a step and runs nothing."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn

from rivers.definitions.record import Declared, Definition
from rivers.definitions.settings import describe
from rivers.definitions.signatures import read_signature
from rivers.exceptions import AssetDefinitionError

Gathering = Literal["list", "ordered", "unordered"]


@dataclass(frozen=True)
class InvokedNodeOutput:
    """Stands for the value that a step will give."""

    name: str
    gathering: Gathering | None = None

    def map(self, task: Declared, max_concurrency: int | None = None) -> MappedOutput:
        """Run `task` once for each item of this list."""
        trace = active_trace.get()
        if trace is None:
            raise AssetDefinitionError(f"{self.name}: map() works only inside compose().")
        if not isinstance(task, Declared) or task.definition.kind not in ("task", "single"):
            trace.refuse("map() takes a task. Decorate the function with @rs.Task.")
        if max_concurrency is not None and not (
            isinstance(max_concurrency, int) and max_concurrency >= 1
        ):
            trace.refuse(f"max_concurrency is {max_concurrency!r}. Give 1 or more.")
        name = trace.invoke(task.definition, (self,), {}).name
        call = trace.calls[name]
        trace.calls[name] = replace(call, mapped=next(iter(call.wired)), limit=max_concurrency)
        return MappedOutput(name)

    def _no_value_yet(self, *_: object) -> NoReturn:
        raise TypeError(f"{self.name!r} has no value until its step runs")

    __bool__ = __iter__ = __getitem__ = _no_value_yet


@dataclass(frozen=True)
class MappedOutput:
    """Stands for the results of a fan-out."""

    name: str

    def collect(self) -> InvokedNodeOutput:
        """A list, in the order of the items."""
        return InvokedNodeOutput(self.name, "list")

    def collect_stream(self, ordered: bool = False) -> InvokedNodeOutput:
        """An iterator that loads one result at a time, by default in the order they finished."""
        return InvokedNodeOutput(self.name, "ordered" if ordered else "unordered")


@dataclass(frozen=True)
class Call:
    definition: Definition
    wired: Mapping[str, Any]
    """By parameter: an `InvokedNodeOutput`, or a constant."""
    mapped: str | None = None
    """The parameter that takes each item of a fan-out."""
    limit: int | None = None


@dataclass
class Trace:
    graph: str
    calls: dict[str, Call] = field(default_factory=dict)
    _uses: Counter[str] = field(default_factory=Counter)
    _open: list[Definition] = field(default_factory=list)

    def refuse(self, problem: str) -> NoReturn:
        raise AssetDefinitionError(f"{self.graph}: {problem}")

    def compose(self, definition: Definition, arguments: Mapping[str, Any]) -> InvokedNodeOutput:
        assert definition.verb is not None
        if any(outer.name == definition.name for outer in self._open):
            self.refuse(f"{definition.name!r} composes itself. Take that call out.")
        if definition.is_async:
            self.refuse("compose() only wires steps, so it cannot be async. Make the tasks async.")
        self._open.append(definition)
        token = active_trace.set(self)
        try:
            returned = read_signature(definition).call(definition.verb, arguments)
        except AssetDefinitionError:
            raise
        except Exception as error:
            raise AssetDefinitionError(
                f"{self.graph}: compose() raised {type(error).__name__}: {error}. "
                "It only wires tasks together, so move work on values into a task."
            ) from error
        finally:
            active_trace.reset(token)
            self._open.pop()
        self._check_argument("its result", returned)
        if not isinstance(returned, InvokedNodeOutput):
            self.refuse("compose() returns no step. Return the call that gives the asset's value.")
        return returned

    def invoke(
        self, definition: Definition, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> InvokedNodeOutput:
        if definition.kind in ("multi", "external"):
            self.refuse(
                f"{definition.name!r} is {describe(definition.kind)}, which cannot be an inner "
                "step. Take its output as a parameter of compose()."
            )
        signature = read_signature(definition)
        try:
            wired = signature.wire(args, kwargs)
        except TypeError as error:
            self.refuse(f"the call to {definition.name!r} does not fit its parameters: {error}.")
        for parameter, value in wired.items():
            self._check_argument(f"{parameter!r} of {definition.name!r}", value)
        if definition.kind == "graph":
            by_name = {
                parameter.name: InvokedNodeOutput(parameter.name)
                for parameter in signature.parameters
                if parameter.default is inspect.Parameter.empty
            }
            return self.compose(definition, by_name | wired)
        key = f"{self.graph}/{definition.name}"
        while key in self.calls:
            self._uses[definition.name] += 1
            key = f"{self.graph}/{definition.name}_{self._uses[definition.name] + 1}"
        self.calls[key] = Call(definition, wired)
        return InvokedNodeOutput(key)

    def _check_argument(self, role: str, value: object) -> None:
        if isinstance(value, MappedOutput):
            self.refuse(f"{role} is a fan-out. Call .collect() or .collect_stream() on it.")
        if any(isinstance(item, InvokedNodeOutput | MappedOutput) for item in _nested(value)):
            self.refuse(
                f"{role} is a {type(value).__name__} that holds steps. "
                "Pass each step as an argument of its own."
            )


def _nested(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield item
            yield from _nested(item)


active_trace: ContextVar[Trace | None] = ContextVar("active_trace", default=None)


def call_or_wire(definition: Definition, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if trace := active_trace.get():
        return trace.invoke(definition, args, kwargs)
    if definition.verb is None:
        raise AssetDefinitionError(f"{definition.name}: it has no function to call.")
    return definition.verb(*args, **kwargs)
