"""Reduces a step of the graph to what is needed to run it."""

from collections.abc import Callable
from typing import Any

from rivers.definitions.arguments import Argument, Source
from rivers.definitions.record import OutputDef
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.fingerprints.readers import Foresight, foresee
from rivers.planning.graph_assets import pass_on
from rivers.planning.step import Step
from rivers.steps.annotations import value_hint
from rivers.steps.messages import Work

Lessor = Callable[[object], object]


def work_for(
    step: Step, config: object, lease: Lessor, fingerprint: Fingerprint | None = None
) -> Work:
    """For a fan-out, this is the work of each instance."""
    own = step.definition.own if step.role == "multi" else step.outputs[0]
    selected = {output.name for output in step.outputs}
    every = step.definition.outputs if step.role == "multi" else ()
    foresight = foresee(fingerprint) if fingerprint else Foresight()
    if used := [f"it uses the resource `{a.name}`" for a in step.arguments if a.kind == "resource"]:
        foresight = foresight._replace(unchecked=(*foresight.unchecked, *used))
    return Work(
        "task" if step.mapped else step.role,
        step.verb or _nothing_to_observe,
        own if own.io_handler is None else own._replace(io_handler=None),
        tuple(_leased_output(output, lease) for output in step.outputs),
        tuple(output.name for output in every if output.name not in selected),
        tuple(_leased(argument, lease) for argument in step.arguments),
        config,
        step.returns,
        step.definition.is_async,
        foresight,
        tuple(fingerprint.facts.generators) if fingerprint else (),
        tuple(fingerprint.facts.caches) if fingerprint else (),
        (step.action.name, step.action.outcome) if step.action else None,
    )


def own_source(step: Step, output: OutputDef, lease: Lessor, hint: Any = None) -> Source:
    """For loading an output as its own step declares it."""
    hint = hint or (output.type_hint if step.role == "multi" else value_hint(step.returns))
    handler = lease(output.io_handler)
    return Source(
        output.name,
        handler,
        output.metadata,
        hint,
        None,
        output.partitions_def,
        step.role == "external",
    )


def split_work(step: Step, instance: Work) -> Work:
    items = next(argument for argument in instance.arguments if argument.name == step.mapped)
    arguments, own = (items._replace(by_keyword=False),), instance.own
    return Work("split", pass_on, own, (own,), (), arguments, None, None, False, Foresight())


def refusing_work(step: Step, refusal: Exception) -> Work:
    def refuse() -> None:
        raise refusal

    own = step.outputs[0]._replace(io_handler=None)
    return Work("task", refuse, own, (own,), (), (), None, None, False, Foresight())


def _leased(argument: Argument, lease: Lessor) -> Argument:
    if argument.kind == "resource":
        return argument._replace(value=lease(argument.value))
    if argument.kind in ("upstream", "self") and (handler := argument.value.io_handler) is not None:
        return argument._replace(value=argument.value._replace(io_handler=lease(handler)))
    return argument


def _leased_output(output: OutputDef, lease: Lessor) -> OutputDef:
    handler = output.io_handler
    return output if handler is None else output._replace(io_handler=lease(handler))


def _nothing_to_observe() -> None:
    pass
