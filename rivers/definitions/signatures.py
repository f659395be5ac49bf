"""A verb's parameters and annotations, as far as they can be read without the other assets."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from rivers.definitions.contexts import ExecutionContext
from rivers.definitions.record import Definition
from rivers.exceptions import AssetDefinitionError, TaskDefinitionError

CONTEXT_NAMES = ("ctx", "context")
_CONTEXT_TEXT = re.compile(r"(?:\w+\.)*(AssetExecution|TaskExecution|Action)Context(\[.*\])?")


class Parameter(NamedTuple):
    name: str
    hint: Any
    default: Any
    keyword_only: bool

    @property
    def is_context(self) -> bool:
        origin = getattr(self.hint, "__origin__", self.hint)
        return isinstance(origin, type) and issubclass(origin, ExecutionContext)


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    returns: Any

    def wire(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Match the arguments of a call inside `compose`, where nobody passes the context."""
        names = [
            parameter.name
            for index, parameter in enumerate(self.parameters)
            if not (index == 0 and (parameter.is_context or parameter.name in CONTEXT_NAMES))
        ]
        if len(args) > len(names):
            raise TypeError(f"it takes {len(names)} and was given {len(args)}")
        wired = dict(zip(names, args, strict=False))
        for name in kwargs:
            if name in wired or name not in names:
                raise TypeError(f"{name!r} is {'given twice' if name in wired else 'not one'}")
        return {**wired, **kwargs}

    def call(self, verb: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        values = [(p, arguments.get(p.name, p.default)) for p in self.parameters]
        return verb(
            *(value for parameter, value in values if not parameter.keyword_only),
            **{parameter.name: value for parameter, value in values if parameter.keyword_only},
        )


def read_signature(definition: Definition) -> Signature:
    verb = definition.verb
    if verb is None:
        return Signature((), None)
    refusal = TaskDefinitionError if definition.kind == "task" else AssetDefinitionError
    try:
        declared, returns = _declared(verb)
    except ValueError:
        raise refusal(
            f"{definition.name}: its parameters cannot be read. "
            "Write it with `def`, and give a classmethod `cls` as its first parameter."
        ) from None
    parameters: list[Parameter] = []
    for name, annotation, default, keyword_only in declared:
        if name[0] == "*":
            raise refusal(
                f"{definition.name}: the parameter {name!r} names no dependency. "
                "Give each input its own parameter. If a decorator added it, use functools.wraps."
            )
        parameter = Parameter(name, _evaluate(definition, annotation), default, keyword_only)
        if parameters and parameter.is_context:
            raise refusal(
                f"{definition.name}: the context {name!r} is not its first parameter. "
                "Move it to the front."
            )
        parameters.append(parameter)
    return Signature(tuple(parameters), _evaluate(definition, returns))


def _declared(verb: Callable[..., Any]) -> tuple[list[tuple[str, Any, Any, bool]], Any]:
    empty, function = inspect.Parameter.empty, getattr(verb, "__func__", verb)
    # `inspect` costs as much as all the rest of reading an asset, and most verbs are plain.
    if type(function) is FunctionType and not (vars(function) or function.__defaults__):
        code, hints, bound = function.__code__, function.__annotations__, function is not verb
        is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        if not (is_variadic or code.co_kwonlyargcount) and code.co_argcount >= bound:
            names = code.co_varnames[bound : code.co_argcount]
            return [(n, hints.get(n, empty), empty, False) for n in names], hints.get(
                "return", empty
            )
    signature = inspect.signature(verb)
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [
        (stars.get(p.kind, "") + p.name, p.annotation, p.default, p.kind is p.KEYWORD_ONLY)  # type: ignore[call-overload]
        for p in signature.parameters.values()
    ], signature.return_annotation


def _evaluate(definition: Definition, annotation: Any) -> Any:
    """An annotation as an object, or None where there is none to use."""
    if annotation is inspect.Parameter.empty:
        return None
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if not isinstance(annotation, str):
        return type(None) if annotation is None else annotation
    assert definition.verb is not None
    scope = getattr(inspect.unwrap(definition.verb), "__globals__", {})
    try:
        nested = vars(definition.source_class) if definition.source_class else {}
        inner_classes = {name: value for name, value in nested.items() if isinstance(value, type)}
        return _evaluate(definition, eval(annotation, scope, inner_classes))
    except Exception as error:
        # Names imported only for type checkers are common, and most hints are not needed.
        context = _CONTEXT_TEXT.fullmatch(annotation)
        if context and context[2]:
            raise AssetDefinitionError(
                f"{definition.name}: the annotation {annotation!r} cannot be read ({error}). "
                "Define its config class at the top level of the module or notebook."
            ) from None
        if context:
            return ExecutionContext
        return None


def config_model(definition: Definition, context: Parameter) -> Any:
    """The pydantic model in an annotation such as `AssetExecutionContext[Model]`."""
    arguments = typing.get_args(context.hint)
    if not arguments or arguments[0] is Any:
        return None
    model = _evaluate(definition, arguments[0])
    if not hasattr(model, "model_fields"):
        raise AssetDefinitionError(
            f"{definition.name}: its config type {arguments[0]!r} is not a pydantic model. "
            "Inherit it from pydantic.BaseModel or BaseSettings."
        )
    return model
