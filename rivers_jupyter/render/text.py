"""A run as plain text, for terminals and for the text copy in a notebook's output."""

import shlex

from rivers.events import Displayed
from rivers_jupyter.render.run import gist, listed
from rivers_jupyter.render.words import GLYPHS, count_of, failure_lines, progress, summary
from rivers_jupyter.views.run import RunView, StepView

_MOST_FAILURES, _MOST_LINES = 3, 10


def step_text(step: StepView) -> str:
    lines = [f"{GLYPHS[step.state]} {step.key}  {gist(step)}  ({progress(step)})", *step.notes]
    for block in step.output.blocks:
        said = (
            [block.preview["text"]] if isinstance(block, Displayed) else block.tail[-_MOST_LINES:]
        )
        label = "[earlier] " * bool(step.made_by) + (f"[{block.hook}] " if block.hook else "")
        lines += [label + line for line in said]
    return "\n    ".join(lines)


def run_text(run: RunView) -> str:
    return "\n".join([*map(step_text, listed(run)), summary(run)])


def failure_report(run: RunView) -> str:
    """The asset, the cell, the user's own line and the cause."""
    steps = [step for step in run.every_step() if step.kept is None]
    failed = [step for step in steps if step.failure]
    # A graph asset only repeats the failure of its inner step.
    explained = {step.info["parent"] for step in failed}
    failed = [step for step in failed if step.info["key"] not in explained]
    lines = []
    for step in failed[:_MOST_FAILURES]:
        assert step.failure is not None
        details = failure_lines(step.failure) if step is failed[0] else [step.failure["error"]]
        lines += [f"{step.key} failed", *(f"  {line}" for line in details)]
    if len(failed) > _MOST_FAILURES:
        lines.append(f"and {len(failed) - _MOST_FAILURES:,} more failed")
    if skipped := sum(step.state == "skipped" for step in steps):
        lines.append(f"{count_of(skipped, 'step')} downstream did not run.")
    is_action = run.start and run.start.action
    if failed and failed[0].failure and failed[0].failure["frames"] and not is_action:
        lines.append(f"Step through it with: %rivers debug {shlex.quote(failed[0].key)}")
    return "\n".join(lines)
