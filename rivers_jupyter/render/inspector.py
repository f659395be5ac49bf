"""All that is known of one node of the workbench, as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rivers.events import Failure
from rivers.history.timings import Attempt
from rivers.reasons import Reason
from rivers_jupyter.render import markup
from rivers_jupyter.render.diagram import MOST_URGENT_FIRST, Mark, Marks
from rivers_jupyter.render.facts import code_html
from rivers_jupyter.render.markup import button, escape, faint, preformatted
from rivers_jupyter.render.reports import reasons_html
from rivers_jupyter.render.run import gist, remarks_html, results_html, step_row, telling_instances
from rivers_jupyter.render.words import duration, failure_lines, moment
from rivers_jupyter.views.run import StepView

_MOST_MEMBERS, _MOST_REASONS = 100, 6


class Control(NamedTuple):
    label: str
    verb: str
    title: str
    confirm: str = ""
    target: str = ""
    """If it is not just the node."""


@dataclass
class Autopsy:
    """A step that was called in the kernel, and the frame in which it failed."""

    printed: str = ""
    failure: Failure | None = None
    variables: dict[str, str] = field(default_factory=dict)
    answers: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Dossier:
    id: str
    title: str
    members: Sequence[str] = ()
    """The outputs of a folded group."""
    reasons: Sequence[Reason] = ()
    step: StepView | None = None
    sources: Sequence[tuple[str, str]] = ()
    """Each with the place that it comes from."""
    attempts: Sequence[Attempt] = ()
    controls: Sequence[Control] = ()
    autopsy: Autopsy | None = None
    condition: str = ""
    """Why its automation condition did or did not hold."""


def inspector_html(dossier: Dossier, mark: Mark, marks: Marks) -> str:
    step = dossier.step
    facts = dict.fromkeys([mark.words] if mark.state in mark.words else [mark.state, mark.words])
    if step and step.key != step.info["key"]:
        facts[f"showing {step.key.removeprefix(step.info['key'])[1:]}"] = None
    if step and step.ended and step.state in ("done", "failed"):
        facts[f"ran {moment(step.ended)}" + f" on {step.place}" * ("worker" in step.place)] = None
    buttons = "".join(
        button(label, verb, target or dossier.id, title=title, confirm=confirm)
        for label, verb, title, confirm, target in dossier.controls
    )
    head = (
        f'<div class="rv-head">{markup.glyph(mark.state)}<span class="rv-title">'
        f'{escape(dossier.title)}</span> <span class="rv-gist">{escape(" · ".join(facts))}</span>'
        f'<span class="rv-buttons">{buttons}</span></div>'
    )
    is_explained = bool(step and step.failure and mark.state == "failed")
    why = "" if is_explained else reasons_html(dossier.reasons[:_MOST_REASONS])
    tabs = {"Assets": _members(dossier.members, marks)} if dossier.members else _tabs(dossier, mark)
    names = "".join(f'<button type="button" role="tab" data-tab="{n}">{n}</button>' for n in tabs)
    return (
        head
        + f'<div class="rv-why rv-{mark.state}">{why}</div>' * bool(why)
        + f'<div class="rv-tabs" role="tablist">{names}</div>' * (len(tabs) > 1)
        + "".join(
            f'<div class="rv-pane" role="tabpanel" tabindex="0" data-pane="{name}">{body}</div>'
            for name, body in tabs.items()
        )
    )


def _tabs(dossier: Dossier, mark: Mark) -> dict[str, str]:
    title = "Earlier result" if mark.state == "stale" else "Result"
    tabs = {
        title: _result(dossier.step) or faint("There is nothing to show yet."),
        "Source": "".join(
            faint(place) + code_html(source, "python") for place, source in dossier.sources
        ),
        "History": "".join(map(_attempt, dossier.attempts)),
        "Condition": dossier.condition and preformatted(dossier.condition),
        "Debug": _autopsy(dossier.autopsy) if dossier.autopsy else "",
    }
    return {name: body for name, body in tabs.items() if body}


def _result(step: StepView | None) -> str:
    if step is None:
        return ""
    line = "" if step.failure or step.info["kind"] == "multi" else gist(step)
    parts = "".join(step_row(instance, is_open=False) for instance in telling_instances(step))
    body = results_html(step) + remarks_html(step) + parts
    return f'<div class="rv-value">{escape(line)}</div>' * bool(line) + body


def _members(outputs: Sequence[str], marks: Marks) -> str:
    urgent = sorted(outputs, key=lambda name: MOST_URGENT_FIRST.index(marks[name].state))
    lines = "".join(
        f'<div class="rv-line">{markup.glyph(marks[name].state)}'
        f"{button(name, 'select', name, style='rv-link')}"
        f'<span class="rv-aside">{escape(marks[name].words)}</span></div>'
        for name in urgent[:_MOST_MEMBERS]
    )
    left = len(outputs) - _MOST_MEMBERS
    return f'<div class="rv-members">{lines}</div>' + faint(f"and {left:,} more") * (left > 0)


def _attempt(attempt: Attempt) -> str:
    took = duration(attempt.seconds) if attempt.seconds is not None else ""
    return (
        f'<div class="rv-line">{markup.glyph("done" if attempt.succeeded else "failed")}'
        f"{button(f'run {attempt.run_id[:8]}', 'recall', attempt.run_id, style='rv-link')}"
        f'<span class="rv-gist">{moment(attempt.time)}</span>'
        f'<span class="rv-aside">{took}</span></div>'
    )


def _autopsy(autopsy: Autopsy) -> str:
    printed = autopsy.printed and preformatted(autopsy.printed)
    if autopsy.failure is None:
        verdict, scope = faint("It ran here without error, and nothing was stored."), "its inputs"
    else:
        verdict = preformatted("\n".join(failure_lines(autopsy.failure)), "rv-error rv-failed")
        scope = "the failing frame"
    variables = "".join(
        f'<tr><td class="rv-faint">{escape(name)}</td><td>{preformatted(text)}</td></tr>'
        for name, text in autopsy.variables.items()
    )
    answers = "".join(preformatted(f"› {asked}\n{answer}") for asked, answer in autopsy.answers)
    prompt = f'<input data-do="evaluate" placeholder="Evaluate in {scope}" aria-label="Expression">'
    return f'{printed}{verdict}<table class="rv-table">{variables}</table>{answers}{prompt}'
