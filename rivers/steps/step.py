"""The step: load the inputs, call the user's code, store the outputs."""

import inspect
from collections.abc import Coroutine
from contextlib import ExitStack, closing, suppress
from typing import Any, TypeVar

from rivers.definitions.contexts import (
    ActionContext,
    AssetExecutionContext,
    ExecutionContext,
    TaskExecutionContext,
)
from rivers.exceptions import ExecutionError
from rivers.fingerprints.probes import Probe
from rivers.steps.contacts import Contacts
from rivers.steps.failures import failed
from rivers.steps.figures import open_figures, show_figures
from rivers.steps.inputs import load_argument
from rivers.steps.messages import Outcome, Report, Request, Work
from rivers.steps.native_readers import watch_readers
from rivers.steps.outputs import Outputs
from rivers.steps.randomness import own_streams
from rivers.steps.resources import ready
from rivers.steps.scope import Scope

T = TypeVar("T")


async def run_step(work: Work, request: Request, report: Report) -> Outcome:
    """Never suspends unless the verb is async, so `finish` can run it with no event loop."""
    context, contacts = context_for(work, request), Contacts(work.foresight)
    outputs = Outputs(work, request, context, contacts)
    drawn: list[str] = []
    try:
        scope = Scope(request.key, report, contacts=contacts)
        with scope, ExitStack() as undo:
            arguments, figures = load_arguments(work, request, context, contacts), open_figures()
            _prepare(work, request, undo, drawn)
            contacts.begin()
            try:
                await _deliver(work, call_verb(work, arguments), outputs, report)
            finally:
                contacts.mode = "off"
                show_figures(figures)
        outputs.check_complete()
        evidence = outputs.evidence()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() in a step ends only that step.
        seen = contacts.evidence(is_sink=False, is_restorable=False)
        return failed(request.key, error)._replace(products=(*outputs.unreported,), evidence=seen)
    if drawn and not work.foresight.seeds_itself:
        evidence.probes.extend(
            Probe("generator", m, request.generator_states[m].split()[0]) for m in drawn
        )
    products, marked = (*outputs.unreported,), getattr(context, "failed_partitions", None)
    if not marked:
        return Outcome(request.key, products, evidence=evidence)
    key, first = next(iter(marked.items()))
    others = f" and {len(marked) - 1:,} more" * (len(marked) > 1)
    outcome = failed(request.key, ExecutionError(f"{first} (marked for {key!r}{others})"))
    return outcome._replace(products=products, evidence=evidence, failed_keys=marked)


def _prepare(work: Work, request: Request, undo: ExitStack, drawn: list[str]) -> None:
    watch_readers(undo, work.foresight)
    for cache in work.caches:
        cache.cache_clear()  # A remembered answer would hide the files that it came from.
    # Async steps take turns on one thread, so they cannot each have a generator's state.
    if (work.generators or work.foresight.may_draw) and not work.is_async:
        name = f"{request.key}, attempt {request.attempt}"
        undo.enter_context(own_streams(work.generators, request.generator_states, name, drawn))


def load_arguments(
    work: Work, request: Request, context: object, contacts: Contacts | None = None
) -> dict[str, Any]:
    if isinstance(context, ActionContext):
        context.io_handler = ready(work.outputs[0].io_handler)
    return {
        argument.name: context
        if argument.kind == "context"
        else load_argument(argument, request, contacts)
        for argument in work.arguments
    }


def call_verb(work: Work, values: dict[str, Any]) -> Any:
    return work.verb(
        *[values[argument.name] for argument in work.arguments if not argument.by_keyword],
        **{
            argument.name: values[argument.name]
            for argument in work.arguments
            if argument.by_keyword
        },
    )


async def _deliver(work: Work, result: Any, outputs: Outputs, report: Report) -> None:
    if inspect.iscoroutine(result):
        result = await result if work.is_async else run_in_own_loop(result)
    if inspect.isasyncgen(result) and outputs.are_yielded:
        async for item in result:
            outputs.take_yielded(item, report)
    elif inspect.isasyncgen(result):
        outputs.take_returned([item async for item in result])
    elif inspect.isgenerator(result) and outputs.are_yielded:
        for item in result:
            outputs.take_yielded(item, report)
    else:
        outputs.take_returned(list(result) if inspect.isgenerator(result) else result)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("A step that is not async tried to wait.")


def run_in_own_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """On a new thread, since this one may already be running a loop, as a kernel's does."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def serve() -> T:
        with closing(loop):  # Here, since an interrupt can leave the caller before this has ended.
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(serve).result()
        finally:
            with suppress(RuntimeError):  # The loop is still open only after an interrupt.
                loop.call_soon_threadsafe(task.cancel)


def context_for(work: Work, request: Request) -> ExecutionContext[Any]:
    own, share = work.own, request.share
    name = share.base if share and not request.item else request.key
    common: dict[str, Any] = {
        "config": work.config,
        "run_id": request.run_id,
        "partition": share and share.context(work.outputs[0].partitions_def),
    }
    if work.action:
        return ActionContext(name, work.action[0], own.metadata, **common)
    if work.role in ("task", "split"):
        return TaskExecutionContext(name, own.tags, **common)
    return AssetExecutionContext(
        name,
        own.tags,
        own.kinds,
        own.group,
        own.code_version,
        own.metadata,
        is_multi_asset=work.role == "multi",
        output_selection=[output.name for output in work.outputs],
        **common,
    )
