"""The answers of `status`, `why`, `show` and `runs`, each as HTML and as text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rivers.events import StepInfo
from rivers.history.records import RunRecord
from rivers.reasons import WORST_FIRST, CodeChanged, InPartitions, Status
from rivers.spelling import clipped
from rivers_jupyter.render import markup
from rivers_jupyter.render.diagram import Marks, diagram_of
from rivers_jupyter.render.graph import picture
from rivers_jupyter.render.grid import grid_html
from rivers_jupyter.render.markup import escape, prose
from rivers_jupyter.render.run import step_row
from rivers_jupyter.render.text import step_text
from rivers_jupyter.render.words import GLYPHS, RUN_STATES, age, duration, moment, some
from rivers_jupyter.views.run import StepView

_MOST_ROWS = 200


class Report(NamedTuple):
    text: str
    html: str
    data: Iterable[object] = ()
    """The same, as records, for `--json`."""


class Statuses(dict[str, Status]):
    """By asset name."""


def problem_report(text: str) -> Report:
    body = f'<div class="rv-line">{markup.glyph("failed")}<span>{prose(text)}</span></div>'
    return Report(text, markup.card(body))


def settings_report(settings: Mapping[str, str]) -> Report:
    text = "\n".join(f"{key:14} {value}" for key, value in settings.items())
    return Report(text, markup.page(markup.preformatted(text)))


def quiet_line(text: str) -> Report:
    # Styled in place: this follows many cells, and a stylesheet with each would bloat the file.
    style = "font:12px var(--jp-ui-font-family,sans-serif);opacity:.65"
    return Report(text, f'<div class="mathjax_ignore" style="{style}">{escape(text)}</div>')


def state_words(status: Status) -> str:
    if status.is_broken:
        return "broken"
    return f"{status.state}, as of {age(status.as_of)}" if status.as_of else status.state


def _states(statuses: Mapping[str, Status]) -> list[tuple[str, int]]:
    """With their counts, the worst first."""
    counts = Counter("broken" if own.is_broken else own.state for own in statuses.values())
    return [(state, counts[state]) for state in ("broken", *WORST_FIRST) if state in counts]


def tally(statuses: Mapping[str, Status]) -> tuple[str, str]:
    """The worst state, and a line that counts each."""
    states = _states(statuses)
    line = " · ".join(f"{count:,} {state}" for state, count in states)
    return (states[0][0].replace("broken", "failed"), line) if states else ("missing", "no assets")


def statuses_grid(statuses: Mapping[str, Status]) -> str:
    return grid_html({name: own.partitions for name, own in statuses.items() if own.partitions})


def status_report(statuses: Mapping[str, Status], title: str = "") -> Report:
    worst, counted = tally(statuses)
    kept = set(sorted(statuses, key=lambda n: WORST_FIRST.index(statuses[n].state))[:_MOST_ROWS])
    lines, rows = [], []
    width = max(map(len, kept), default=0)
    for name, status in statuses.items():
        if name in kept:
            why = "; ".join(map(str, status.reasons[:3])) + "; …" * (len(status.reasons) > 3)
            lines.append(
                f"{GLYPHS[status.state]} {name:{width}}  {state_words(status)}  {why}".rstrip()
            )
            rows.append(markup.row(status.state, name, prose(why), state_words(status)))
    aside = f"the {_MOST_ROWS} least fresh are listed" if len(statuses) > _MOST_ROWS else ""
    text = "\n".join([*lines, title or counted])
    return Report(
        text,
        markup.card(markup.head(worst, title or counted, aside), *rows, statuses_grid(statuses)),
    )


def overview_report(
    steps: Sequence[StepInfo],
    statuses: Mapping[str, Status],
    marks: Marks,
    results: Sequence[StepView] = (),
) -> Report:
    """The graph in its present states, and below it what these steps gave and said."""
    outer = {n: statuses[n] for step in steps if not step["parent"] for n in step["outputs"]}
    worst, counted = tally(outer)
    lines = [
        f"{step['key']} ({_states({name: statuses[name] for name in step['outputs']})[0][0]})"
        + f" ← {', '.join(step['after'])}" * bool(step["after"])
        for step in steps
    ]
    rows = (
        step_row(step, is_open=False, mark=marks[next(iter(step.results), step.info["outputs"][0])])
        for step in results
    )
    html = markup.card(
        markup.head(worst, counted), picture(diagram_of(steps), marks), statuses_grid(outer), *rows
    )
    data = ({**step, "states": {n: statuses[n].state for n in step["outputs"]}} for step in steps)
    return Report("\n".join([*lines, counted]), html, data)


def _diff_lines(reason: object) -> list[str]:
    reason = reason.reason if isinstance(reason, InPartitions) else reason
    return reason.diff.splitlines() if isinstance(reason, CodeChanged) else []


def reasons_html(reasons: Sequence[object]) -> str:
    parts, styles = [], {"+": "rv-added", "-": "rv-removed"}
    for reason in reasons:
        parts.append(f"<div>{prose(reason)}</div>")
        if diff := "\n".join(
            f'<span class="{styles.get(line[:1], "rv-faint")}">{escape(line)}</span>'
            for line in _diff_lines(reason)
        ):
            parts.append(f'<pre class="rv-text">{diff}</pre>')
    return "".join(parts)


def why_report(name: str, status: Status) -> Report:
    title = f"{name} is {state_words(status)}" if status.state != "failed" else f"{name} failed"
    reasons: Sequence[object] = status.reasons or ["nothing that it depends on has changed"]
    lines = [title]
    for reason in reasons:
        lines += [f"  {reason}", *(f"    {line}" for line in _diff_lines(reason))]
    body = f'<div class="rv-body">{reasons_html(reasons)}</div>'
    return Report(
        "\n".join(lines), markup.card(markup.head(status.state, title), body), [{name: status}]
    )


def show_report(name: str, status: Status, step: StepView | None) -> Report:
    why = "; ".join(map(str, status.reasons[:3]))
    title = f"{name} is {state_words(status)}"
    html = markup.head(
        status.state, title, f"made {age(step.ended)}" if step and step.ended else ""
    )
    html += f'<div class="rv-body">{prose(why)}</div>' * bool(why)
    facts = (
        f"    {label}: {clipped(str(fact['value']), 200)}"
        for result in (step.results.values() if step else ())
        for label, fact in result.metadata.items()
    )
    text = "\n".join(filter(None, [title, why, step_text(step) if step else "", *facts]))
    return Report(
        text,
        markup.card(html, step_row(step, is_open=True) if step else ""),
        [{name: status}, *(step.results.values() if step else ())],
    )


def run_subject(run: RunRecord, most: int = 6) -> str:
    what = f"job {run.job_name}" if run.job_name else some(run.node_names, most)
    key = run.partition_key and clipped(f"for {run.partition_key}", 60)
    cause = run.launched_by != "manual" and f"({run.launched_by.replace(':', ' ', 1).strip()})"
    return " ".join(filter(None, [run.action, what, key, cause]))  # type: ignore[list-item]


def runs_report(runs: Sequence[RunRecord]) -> Report:
    lines, rows = [], []
    for run in runs:
        state, what = RUN_STATES[run.status], run_subject(run)
        when = moment(run.start_time)
        took = (
            duration((run.end_time - run.start_time) / 1e9) if run.end_time else run.status.lower()
        )
        aside = f"{when} · {took}"
        lines.append(f"{GLYPHS[state]} {run.run_id[:8]}  {run.status:8}  {aside}  {what}")
        rows.append(markup.row(state, run.run_id[:8], escape(what), aside))
    title = "Recent runs" if runs else "No runs yet"
    state = RUN_STATES[runs[0].status] if runs else "missing"
    return Report(
        "\n".join(lines) or title,
        markup.card(markup.head(state, title, "%rivers runs ID draws one"), *rows),
        runs,
    )
