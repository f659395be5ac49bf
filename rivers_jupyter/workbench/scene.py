"""What the workbench is looking at, and how that is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rivers import RunRecord, Status
from rivers.events import StepInfo
from rivers_jupyter.render import graph, markup
from rivers_jupyter.render import run as run_render
from rivers_jupyter.render.diagram import (
    Diagram,
    Mark,
    Node,
    diagram_of,
    frames_around,
    mark_of,
    node_states,
    usual_folds,
)
from rivers_jupyter.render.grid import Choice, grid_html, range_form
from rivers_jupyter.render.inspector import Dossier, inspector_html
from rivers_jupyter.render.markup import button, escape
from rivers_jupyter.render.reports import run_subject, tally
from rivers_jupyter.render.words import GLYPHS, RUN_STATES, moment, summary
from rivers_jupyter.views.run import RunView

_MOST_NODES = 3000


@dataclass
class Scene:
    steps: Sequence[StepInfo] = ()
    """The pipeline as it is now."""
    statuses: dict[str, Status] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)
    records: Sequence[RunRecord] = ()
    runs: list[RunView] = field(default_factory=list)
    """Those that are going, or that have ended since the last check."""
    last_run: RunView | None = None
    past_run: RunView | None = None
    """Shown in place of the present."""
    can_cancel: bool = False
    selected: str = ""
    dossier: Dossier | None = None
    chosen: Choice | None = None
    """The range that is selected in the grid."""
    panels: Sequence[str] = ()
    diagram: Diagram = field(default_factory=lambda: Diagram([], [], []))
    _folds: dict[str, bool] = field(default_factory=dict)
    _drawn: Diagram | None = None

    @property
    def _shown_steps(self) -> Sequence[StepInfo]:
        return self.past_run.start.steps if self.past_run and self.past_run.start else self.steps

    @property
    def node(self) -> Node | None:
        return self.node_named(self.selected)

    def node_named(self, name: str) -> Node | None:
        return next((node for node in self.diagram.nodes if node.id == name), None)

    def arrange(self) -> None:
        """Lays the diagram out. A selection that was folded away passes to what holds it."""
        folds = {**dict.fromkeys(usual_folds(self._shown_steps), True), **self._folds}
        outputs = self.node.outputs if self.node else [self.selected]
        self.diagram = diagram_of(self._shown_steps, {name for name in folds if folds[name]})
        holders = (node.id for node in self.diagram.nodes if outputs[0] in node.outputs)
        self.selected = self.selected if self.node else next(holders, "")

    def fold(self, name: str) -> None:
        """Unfolds a folded node, and folds a frame, or the one that a node is in."""
        node = self.node_named(name)
        if any(frame.id == name for frame in self.diagram.frames):
            self._folds[name] = True
        elif node and (node.is_folded or node.frame):
            self._folds[name if node.is_folded else str(node.frame)] = not node.is_folded
        self.arrange()

    def select(self, name: str) -> None:
        by_key = {step["key"]: step for step in self._shown_steps}
        for step in by_key.values() if not self.node_named(name) else ():
            if name in step["outputs"]:
                self._folds |= {frame.id: False for frame in frames_around(step, by_key)}
        self.selected = name
        self.arrange()

    def next_match(self, query: str) -> str | None:
        """An exact name, or else the match after the one that is selected."""
        names = [name for step in self._shown_steps for name in step["outputs"]]
        names += [node.id for node in self.diagram.nodes if node.is_folded]
        wanted = query.strip().casefold()
        found = [name for name in dict.fromkeys(names) if wanted in name.casefold()]
        found.sort(key=lambda name: name.casefold() != wanted)
        at = found.index(self.selected) + 1 if self.selected in found else 0
        return found[at % len(found)] if found else None

    def current_marks(self) -> dict[str, Mark]:
        if self.past_run:
            return run_render.marks_of(self.past_run)
        marks = dict(self.marks)
        for run in self.runs:
            live = run_render.marks_of(run).items()
            marks.update((name, mark) for name, mark in live if mark.state != "cached")
        return marks

    def frame(self) -> dict[str, Any]:
        """The widget's traits."""
        marks, going = self.current_marks(), [r for r in self.runs if r.status == "Running"]
        traits: dict[str, Any] = {
            "header": self._header(self.past_run or next(reversed(going), None)),
            "controls": self._controls(is_running=bool(going)),
            "states": node_states(self.diagram, marks),
            "selected": self.selected,
            "inspector": self._inspector(marks, going),
            "grid": [] if self.past_run else self._grid(),
            "rows": [
                *(() if self.past_run else self.panels),
                *self._run_drawer(),
            ],
        }
        if self.diagram != self._drawn:
            self._drawn = self.diagram
            traits["graph"] = self._graph(marks)
            traits["names"] = {n.id: n.outputs for n in self.diagram.nodes if n.is_folded}
        return traits

    def _graph(self, marks: dict[str, Mark]) -> str:
        if not self.diagram.nodes:
            return markup.faint("No assets yet. Define a class that inherits `rs.Asset`.")
        if not graph.is_drawable(self.diagram, _MOST_NODES):
            return graph.too_large(self.diagram, "workbench")
        return graph.svg(self.diagram, marks)

    def _public(self) -> dict[str, Status]:
        outputs = (name for step in self.steps if not step["parent"] for name in step["outputs"])
        return {name: self.statuses[name] for name in outputs}

    def _header(self, run: RunView | None) -> str:
        state, title, share = run_render.headline(run) if run else (*tally(self._public()), 0.0)
        return markup.head(state, title) + markup.bar(state, share)

    def _controls(self, *, is_running: bool) -> str:
        shown = self.past_run.start.run_id if self.past_run and self.past_run.start else ""
        labels = {"": "Now"} | {
            run.run_id: f"{GLYPHS[RUN_STATES[run.status]]} {moment(run.start_time)[5:]} · "
            + run_subject(run, 3)
            for run in self.records
        }
        labels.setdefault(shown, f"run {shown[:8]}")
        options = "".join(
            f'<option value="{escape(run)}"{" selected" * (run == shown)}>{escape(label)}</option>'
            for run, label in labels.items()
        )
        menu = f'<select data-do="recall" aria-label="Past runs">{options}</select>'
        due = sum(status.state != "fresh" for status in self._public().values())
        if self.past_run:
            main = button("Back to now", "recall", style="rv-primary")
        elif self.can_cancel or is_running:
            main = button("Cancel", "cancel", title="Stop. What has finished is kept")
        else:
            label, style = (f"Run {due:,}", "rv-primary") if due else ("Run", "")
            main = button(label, "run", style=style, title="Bring everything up to date")
        return menu * (len(labels) > 1) + main * bool(self.steps or self.past_run)

    def _inspector(self, marks: dict[str, Mark], going: list[RunView]) -> str:
        dossier, node = self.dossier, self.node
        if dossier is None or node is None or dossier.id != node.id:
            return ""
        for run in going if not self.past_run else ():
            for step in run.steps.values():
                is_it = step.key == node.id or node.id in step.info["outputs"]
                if is_it and step.state != "cached":
                    dossier = replace(dossier, step=step, reasons=(), controls=())
        return inspector_html(dossier, mark_of(node, marks), marks)

    def _grid(self) -> list[str]:
        public = self._public().items()
        states: dict[str, dict[str, str]] = {n: {**s.partitions} for n, s in public if s.partitions}
        for step in (step for run in self.runs for step in run.steps.values() if step.instances):
            for name in (
                states.keys() & step.info["outputs"] if step.info["kind"] != "action" else ()
            ):
                states[name].update(step.partition_states())
        if not states:
            return []
        grid = grid_html(states, is_live=True, chosen=self.chosen)
        return [
            markup.drawer("Partitions", grid + range_form(self.chosen, [*states]), is_open=True)
        ]

    def _run_drawer(self) -> list[str]:
        run = self.past_run or next(reversed(self.runs), self.last_run)
        if run is None or run.start is None:
            return []
        title = f"Run {run.start.run_id[:8]}" + f" · {summary(run)}" * (run.status != "Running")
        rows = "".join(run_render.rows(run, focus=[""]))
        # An action changes no node, so this is the only place to see how it went.
        is_open = run is self.past_run or bool(run.start.action)
        return [markup.drawer(title, rows, name=f"run {is_open}", is_open=is_open)]
