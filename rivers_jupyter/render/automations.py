"""The daemon, each automation with its next tick and its last result, and the queue."""

from collections.abc import Sequence
from typing import NamedTuple

from rivers import RunRecord
from rivers.history.agenda import TickRecord
from rivers_jupyter.render import markup
from rivers_jupyter.render.markup import button, escape
from rivers_jupyter.render.reports import Report, run_subject
from rivers_jupyter.render.words import GLYPHS, count_of, moment

_TICK_STATES = {"Success": "done", "Skipped": "cached", "Failed": "failed"}
_MOST_QUEUED = 10


class Automation(NamedTuple):
    name: str
    rule: str
    is_on: bool
    next_tick: float | None
    last_tick: TickRecord | None

    @property
    def state(self) -> str:
        if not self.is_on:
            return "skipped"
        return _TICK_STATES[self.last_tick.status] if self.last_tick else "waiting"

    @property
    def plan(self) -> str:
        ahead = f"next {moment(self.next_tick * 1e9)}" if self.next_tick else ""
        return " · ".join(filter(None, [self.rule, ahead if self.is_on else "off"]))

    @property
    def outcome(self) -> str:
        return tick_words(self.last_tick) if self.last_tick else ""


class Overview(NamedTuple):
    daemon: str
    """`on`, `standing by`, `on in another process` or `off`."""
    automations: Sequence[Automation]
    queue: Sequence[RunRecord]
    """In its order."""

    @property
    def title(self) -> str:
        return f"The daemon is {self.daemon}" + f" · {len(self.queue):,} queued" * bool(self.queue)


def tick_words(tick: TickRecord) -> str:
    words = tick.message or "skipped"
    if tick.status == "Success":
        words = f"launched {count_of(len(tick.run_ids), 'run')}"
    return f"{moment(tick.timestamp)}: {words}"


def _rows(overview: Overview, *, with_switches: bool) -> str:
    rows = []
    for each in overview.automations:
        verb, label = ("switch_off", "Turn off") if each.is_on else ("switch_on", "Turn on")
        said = (
            markup.preformatted(each.last_tick.logs)
            if each.last_tick and each.last_tick.logs
            else ""
        )
        rows.append(
            f'<div class="rv-row" data-automation="{escape(each.name)}"><div class="rv-line">'
            f'{markup.glyph(each.state)}<b class="rv-name">{escape(each.name)}</b> '
            f'<span class="rv-gist">{escape(each.plan)}</span>'
            f"{button(label, verb, each.name) * with_switches}</div>"
            + f'<div class="rv-body">{markup.faint(each.outcome)}{said}</div>' * bool(each.outcome)
            + "</div>"
        )
    rows += [
        markup.row(
            "queued", run.run_id[:8], escape(run_subject(run)), f"queued · priority {run.priority}"
        )
        for run in overview.queue[:_MOST_QUEUED]
    ]
    return "".join(rows)


def overview_report(overview: Overview) -> Report:
    lines = [
        f"{GLYPHS[a.state]} {a.name}  {a.plan}  {a.outcome}".rstrip() for a in overview.automations
    ]
    lines += [f"○ {run.run_id[:8]}  {run_subject(run)}" for run in overview.queue[:_MOST_QUEUED]]
    head = markup.head("skipped" if overview.daemon == "off" else "done", overview.title)
    data = {**overview._asdict(), "automations": [each._asdict() for each in overview.automations]}
    html = markup.card(head, _rows(overview, with_switches=False))
    return Report("\n".join([*lines, overview.title]), html, [data])


def overview_panel(overview: Overview) -> str:
    is_here = overview.daemon in ("on", "standing by")
    switch = (
        button("Stop the daemon", "stop_daemon")
        if is_here
        else button("Start the daemon", "start_daemon")
    )
    head = (
        f'<div class="rv-line rv-body"><span class="rv-gist">{overview.title}</span>{switch}</div>'
    )
    return markup.drawer("Automation", head + _rows(overview, with_switches=True), is_open=True)
