"""Runs an asset's hooks, on the calling thread."""

import functools
import inspect
import sys
import traceback
from collections.abc import Iterator, Sequence

from rivers.definitions.arguments import Reading
from rivers.definitions.contexts import HookContext
from rivers.definitions.hooks import Hook
from rivers.engine.ledger import Ledger
from rivers.engine.work import Lessor, own_source
from rivers.events import HookEnd
from rivers.io_handlers.value_store import ValueStore
from rivers.partitions.keys import name_at
from rivers.planning.step import Step
from rivers.steps.failures import error_text
from rivers.steps.inputs import load_partitions
from rivers.steps.messages import Report
from rivers.steps.scope import Scope
from rivers.steps.step import run_in_own_loop


def hook_calls(
    step: Step, config: object, ledger: Ledger, run_id: str, lease: Lessor, values: ValueStore
) -> Iterator[tuple[list[Hook], HookContext]]:
    """For each output of a step that has ended: the hooks that are due, and their context."""
    failed = {
        o.name
        for o in step.outputs
        for key in step.keys
        if name_at(o.name, key) not in ledger.delivered
    }
    if step.key in ledger.lost and not failed:
        failed = {output.name for output in step.outputs}
    for output in step.outputs:
        kind, error, load_output = "success", None, None
        if output.name in failed:
            kind, error = "failure", ledger.failure_of(step.key)["error"]
        else:
            stored = {key: ledger.stored[name_at(output.name, key)] for key in step.keys}
            if any(each.blob or each.is_handled for each in stored.values()):
                reading = Reading(step.keys, bool(step.share and step.share.is_batch))
                source = own_source(step, output, lease)
                load_output = functools.partial(
                    load_partitions, source, reading, stored, values, None
                )
        if hooks := [hook for hook in step.definition.hooks if hook.hook_type == kind]:
            facts = output.name, run_id, kind, None, error, output.metadata, config
            partition = step.share and step.share.context(output.partitions_def)
            yield hooks, HookContext(*facts, load_output=load_output, partition=partition)


def run_hooks(step: str, hooks: Sequence[Hook], context: HookContext, report: Report) -> None:
    for hook in hooks:
        problem = None
        with Scope(step, report, hook.name):
            try:
                assert hook.func is not None
                result = hook.func(context)
                if inspect.iscoroutine(result):
                    run_in_own_loop(result)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                problem = error_text(error)
                print(f"The hook {hook.name} of {context.asset_name} failed.", file=sys.stderr)
                frames = error.__traceback__ and error.__traceback__.tb_next
                traceback.print_exception(type(error), error, frames)
        report(HookEnd(step, hook.name, problem))
