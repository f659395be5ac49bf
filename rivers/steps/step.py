"""The step: load the inputs, call the user's code, store the outputs."""

import inspect
from collections.abc import Coroutine
from typing import Any, TypeVar

from rivers.definitions.contexts import AssetExecutionContext, TaskExecutionContext
from rivers.steps.failures import failed
from rivers.steps.inputs import load_argument
from rivers.steps.messages import Outcome, Report, Request, Work
from rivers.steps.outputs import Outputs
from rivers.steps.scope import Scope

T = TypeVar("T")


async def run_step(work: Work, request: Request, report: Report) -> Outcome:
    """Never suspends unless the verb is async, so `finish` can run it with no event loop."""
    context = _context(work, request)
    outputs = Outputs(work, request, context)
    try:
        with Scope(request.key, report, has_thread=not work.is_async):
            args, kwargs = [], {}
            for argument in work.arguments:
                is_context = argument.kind == "context"
                value = context if is_context else load_argument(argument, request)
                if argument.by_keyword:
                    kwargs[argument.name] = value
                else:
                    args.append(value)
            result = work.verb(*args, **kwargs)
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
            outputs.check_complete()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() in a step ends only that step.
        return failed(request.key, error)._replace(products=(*outputs.unreported,))
    return Outcome(request.key, (*outputs.unreported,))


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
    import contextvars
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, coroutine).result()


def _context(
    work: Work, request: Request
) -> AssetExecutionContext[Any] | TaskExecutionContext[Any]:
    own = work.own
    if work.role in ("task", "split"):
        return TaskExecutionContext(
            request.key, own.tags, config=work.config, run_id=request.run_id
        )
    return AssetExecutionContext(
        request.key,
        own.tags,
        own.kinds,
        own.group,
        own.code_version,
        own.metadata,
        is_multi_asset=work.role == "multi",
        output_selection=[output.name for output in work.outputs],
        config=work.config,
        run_id=request.run_id,
    )
