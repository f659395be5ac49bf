"""Answers the workbench's clicks, and keeps it in step with cells and runs."""

import json
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from rivers import PartitionKeyRange, Storage
from rivers.automation.daemon import switch
from rivers.exceptions import NodeNotFoundError, RiversError
from rivers.planning.expansion import Keyring
from rivers.planning.plan import outline
from rivers.planning.selection import selected
from rivers.repository import handle
from rivers.repository.asking import keys_of
from rivers.repository.orders import Order
from rivers.repository.rehearsal import Rehearsal
from rivers_jupyter.notebook.automating import Automating
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.recollection import last_showing, marks_for, past_run, steps_for
from rivers_jupyter.notebook.running import ALL_AT_ONCE, Running
from rivers_jupyter.render import markup
from rivers_jupyter.render.automations import overview_panel
from rivers_jupyter.render.grid import Choice
from rivers_jupyter.render.reports import overview_report
from rivers_jupyter.views.run import RunView
from rivers_jupyter.widgets.screen import Screen
from rivers_jupyter.widgets.twin import TwinnedWidget
from rivers_jupyter.workbench.autopsy import Examiner
from rivers_jupyter.workbench.dossiers import past_dossier, present_dossier
from rivers_jupyter.workbench.scene import Scene

_RUNS_OFFERED, _MOST_IN_COPY = 20, 40


class Bench:
    def __init__(
        self,
        screen: Screen,
        pipeline: Pipeline,
        runner: Running,
        automating: Automating,
        selection: Sequence[object],
    ) -> None:
        self._screen, self._pipeline, self._runner = screen, pipeline, runner
        self._selection, self._automating = selection, automating
        self._scene = Scene()
        self._examiner: tuple[tuple[str, int], Examiner] | None = None
        self._runs_ended = self._revision_checked = 0
        self._is_busy = True
        self._held: list[tuple[str, str]] = []
        # Clicks may come on a subshell's thread, and must not overlap a cell.
        self._turn = threading.RLock()
        self._repo, self._storage = pipeline.current(), pipeline.storage
        selected(self._repo.graph, selection)
        self._widget = TwinnedWidget(self._hear)
        with screen.lock:
            self._check()
            self._paint()

    @property
    def _revision(self) -> int:
        return self._pipeline.revision + self._runs_ended

    def set_busy(self, is_busy: bool) -> None:
        with self._turn:
            self._is_busy = is_busy
            held, self._held = self._held, []
            self._widget.update(is_busy=is_busy, revision=self._revision)
            for request in dict.fromkeys(held):
                self._hear(*request)

    def follow(self, run: RunView, storage: Storage) -> None:
        if storage is not self._storage:
            return
        scene = self._scene
        is_new = run not in scene.runs
        if run.status == "Running":
            scene.runs += [run] * is_new
        else:
            # With no page to ask for a check, ended runs would pile up.
            scene.runs = [other for other in scene.runs if other.status == "Running"] + [run]
            self._runs_ended += 1
        if is_new and run.status != "Running":
            self._widget.update(revision=self._revision)  # The check will draw it.
        else:
            self._paint()

    def show_automations(self) -> None:
        with self._screen.lock:
            self._note_automations()
            self._paint()

    def _note_automations(self) -> None:
        scene, overview, daemon = self._scene, self._automating.overview(), self._automating.daemon
        scene.panels = [overview_panel(overview)] if overview.automations else []
        if scene.dossier and scene.node and not scene.past_run:
            told = (daemon.explanations.get(name) for name in scene.node.outputs) if daemon else ()
            scene.dossier.condition = str(next(filter(None, told), ""))

    def close(self) -> None:
        self._widget.close()

    def _hear(self, verb: str, target: str) -> None:
        with self._turn:
            if self._is_busy:
                self._held.append((verb, target))
                return
            if verb == "catch_up" and self._revision_checked == self._revision:
                return
            notice = ""
            try:
                if verb in ("debug", "evaluate"):
                    self._examine(verb, target)
                elif verb.endswith("_daemon"):  # Its threads may be waiting to draw.
                    (self._automating.start if verb == "start_daemon" else self._automating.stop)()
                with self._screen.lock:
                    self._obey(verb, target)
            except RiversError as error:
                notice = markup.prose(error)
            except (Exception, KeyboardInterrupt):
                notice = markup.preformatted(traceback.format_exc())
            with self._screen.lock:
                if notice or verb != "check":
                    self._widget.update(notice=notice and f"<span>{notice}</span>")
                self._paint()

    def _examine(self, verb: str, target: str) -> None:
        """It runs the user's code, and so keeps the kernel busy as a cell would."""
        self._widget.update(is_busy=True, notice="<span>Debugging in the kernel…</span>")
        try:
            if verb == "debug":
                repo, chosen = self._pipeline.current(), self._scene.chosen
                key = chosen.keys[-1] if chosen and chosen.asset == target else None
                store, lease = repo.storage.store, repo.held.lease
                rehearsal = Rehearsal(repo.graph, store, target, None, lease, key)
                self._examiner = (target, self._revision), Examiner(rehearsal)
            elif self._examiner:
                self._examiner[1].evaluate(target)
        finally:
            self._widget.update(is_busy=False)

    def _paint(self) -> None:
        self._scene.can_cancel = any(run.status == "Running" for run in list(handle.active))
        self._widget.update(**self._scene.frame(), revision=self._revision)

    def _obey(self, verb: str, target: str) -> None:
        scene, node = self._scene, self._scene.node_named(target)
        match verb:
            case "catch_up" | "check":
                self._check()
                return
            case "run" | "force":
                if target and not node:
                    raise NodeNotFoundError(f"{target} is no longer shown. Select it again.")
                names = node.outputs if node else selected(self._repo.graph, self._selection)
                self._runner.start(Order(names, True, True, force=verb == "force"))
                return
            case "run_range" | "force_range":
                asset, keys = self._choose(target)
                order = Order(
                    [asset], True, True, verb == "force_range", backfill_width=ALL_AT_ONCE
                )
                self._runner.start(replace(order, partitions=keys))
            case "act":
                action, names, ends = json.loads(target)
                order = Order(names, action=action)
                if ends:
                    wanted = PartitionKeyRange.single(*ends)
                    order = replace(order, partitions=wanted, backfill_width=ALL_AT_ONCE)
                self._runner.start(order)
                return
            case "switch_on" | "switch_off":
                switch(self._repo, target, verb == "switch_on")
            case "range":
                self._choose(target)
            case "cancel":
                handle.cancel_all()
                return
            case "select":
                scene.chosen = None
                scene.select(target)
            case "fold":
                scene.fold(target)
            case "find":
                match = scene.next_match(target)
                if match is None:
                    raise NodeNotFoundError(f"No asset has {target!r} in its name.")
                scene.select(match)
            case "recall":
                record = self._storage.get_run(target) if target else None
                scene.past_run = past_run(self._storage, record) if record else None
                scene.arrange()
        self._inspect()

    def _choose(self, target: str) -> Choice:
        """An end that was left empty is open."""
        asset, *ends = json.loads(target)
        keyring = Keyring(self._repo.graph, self._storage.store.dynamic_keys)
        keys = keys_of(
            asset, PartitionKeyRange.single(*(end.strip() or None for end in ends)), keyring
        )
        if not keys:
            raise NodeNotFoundError(f"{asset} has no complete partition in that range.")
        self._scene.chosen = Choice(asset, keys)
        self._scene.select(asset)
        return self._scene.chosen

    def _check(self) -> None:
        scene, self._revision_checked = self._scene, self._revision
        repo = self._repo = self._pipeline.current()
        if repo.storage is not self._storage:
            scene.runs, scene.last_run, scene.past_run, scene.chosen = [], None, None, None
        self._storage = repo.storage
        ended = [run for run in scene.runs if run.status != "Running"]
        scene.runs = [run for run in scene.runs if run not in ended]
        names: list[str] = []
        for term in [[term] for term in self._selection] or [[]]:
            with suppress(RiversError):  # It has been removed since.
                names += selected(repo.graph, term)
        steps = steps_for(repo.graph, names)
        check = self._pipeline.check(repo, names)
        scene.steps = outline(repo.graph, steps)
        scene.statuses = {o.name: check.status(o.name) for s in steps.values() for o in s.outputs}
        if chosen := scene.chosen:
            known = getattr(scene.statuses.get(chosen.asset), "partitions", None) or {}
            scene.chosen = chosen if all(key in known for key in chosen.keys) else None
        scene.marks = marks_for(repo, scene.statuses)
        scene.records = self._storage.get_runs(_RUNS_OFFERED, whole_backfills=True)
        scene.arrange()
        if ended:
            scene.last_run = ended[-1]
            failed = (step for step in ended[-1].steps.values() if step.state == "failed")
            for step in [step for step in failed if step.info["outputs"][0] in scene.marks][:1]:
                scene.select(step.key if scene.node_named(step.key) else step.info["outputs"][0])
        self._inspect()
        self._keep_copy()

    def _inspect(self) -> None:
        scene, node = self._scene, self._scene.node
        if self._examiner and self._examiner[0] != (scene.selected, self._revision):
            self._examiner = None  # It is out of date, and it holds the step's inputs.
        if node is None:
            scene.dossier = None
        elif scene.past_run:
            scene.dossier = past_dossier(node, scene.past_run)
        else:
            cells = self._pipeline.cells
            scene.dossier = present_dossier(node, self._repo, scene.statuses, cells, scene.chosen)
            scene.dossier.autopsy = self._examiner[1].autopsy if self._examiner else None
        self._note_automations()

    def _keep_copy(self) -> None:
        scene = self._scene
        outer = [step["outputs"] for step in scene.steps if not step["parent"]]
        outer.sort(key=lambda names: scene.statuses[names[0]].state == "failed")
        shown = (
            last_showing(self._repo, {name: scene.statuses[name] for name in names})
            for names in outer[-_MOST_IN_COPY:]
        )
        rows = [step for step in shown if step]
        self._widget.keep(overview_report(scene.steps, scene.statuses, scene.marks, rows))
