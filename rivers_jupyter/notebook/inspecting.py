"""The commands that look at the pipeline and its history, and run nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rivers import CodeRepository, RunRecord, Status, Storage
from rivers.definitions.arguments import Reading
from rivers.definitions.jobs import Config
from rivers.events import Printed
from rivers.exceptions import ConfigurationError, ExecutionError, NodeNotFoundError
from rivers.history.memory import StoredMemory
from rivers.history.timings import last_durations
from rivers.partitions.keys import WHOLE, KeyLike, name_at
from rivers.planning.graph import Graph
from rivers.planning.plan import outline
from rivers.planning.selection import outputs_named
from rivers.planning.step import Step
from rivers.reasons import Failed, UpstreamPending
from rivers.repository.asking import Wanted
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.registry import NotebookRepository
from rivers_jupyter.notebook.running import selected
from rivers_jupyter.render import graph as drawing
from rivers_jupyter.render import reports
from rivers_jupyter.render.diagram import Mark, diagram_of
from rivers_jupyter.render.reports import Statuses
from rivers_jupyter.render.words import age, duration
from rivers_jupyter.views.run import RunView, StepView
from rivers_jupyter.widgets.live_run import run_report
from rivers_jupyter.widgets.screen import Screen

_RUNS_LISTED, _CAUSES_SHOWN, _FAILED_ITEMS_SHOWN = 20, 3, 8


def steps_for(graph: Graph, names: Iterable[str]) -> dict[str, Step]:
    owners = {graph.producer[name].owner for name in names}
    return {key: step for key, step in graph.steps.items() if step.owner in owners}


def marks_for(repo: CodeRepository, statuses: Mapping[str, Status]) -> dict[str, Mark]:
    durations, marks = last_durations(repo.storage.store), {}
    for name, status in statuses.items():
        seconds = durations.get(repo.graph.producer[name].key) if status.is_current else None
        words = age(status.as_of) if status.as_of else duration(seconds) if seconds else ""
        if status.partitions:
            count = sum(state == status.state for state in status.partitions.values())
            words = f"{count:,} {status.state}"
        is_broken = status.state == "missing" and any(type(r) is Failed for r in status.reasons)
        marks[name] = (
            Mark("failed", "broken")
            if is_broken
            else Mark(status.state, words or status.state, seconds)
        )
    return marks


def telling_key(status: Status) -> str:
    """Of a partitioned asset, the first key that failed, or else the last that has run."""
    states = status.partitions or {}
    failed = (key for key in states if states[key] == "failed")
    made = (key for key in reversed(list(states)) if states[key] != "missing")
    return next(chain(failed, made, reversed(list(states))), WHOLE)


def last_showing(
    repo: CodeRepository, statuses: Mapping[str, Status], key: str | None = None
) -> StepView | None:
    """What a step gave for these outputs, and what it said, or else how it last failed."""
    (name, status), storage = next(iter(statuses.items())), repo.storage
    step, key = repo.graph.producer[name], key or telling_key(status)
    instance, state = name_at(step.key, key), (status.partitions or {}).get(key, status.state)
    run_id = status.run_id or storage.store.last_run_of(
        instance, name_at(name, key) if state != "failed" else None
    )
    if run_id is None:
        return None
    view = StepView(instance, outline(repo.graph, {step.key: step})[0])
    for event in storage.replay(run_id, instance):
        view.apply(event)
    if view.instances:
        failures = StoredMemory(storage.store).failures
        failed = [part for part in view.instances if part.key in failures]
        for part in failed[:_FAILED_ITEMS_SHOWN]:
            for event in storage.replay(storage.store.last_run_of(part.key) or run_id, part.key):
                part.apply(event)
        view.tally = Counter(failed=len(failed), done=len(view.instances) - len(failed))
    view.results = {name: result for name, result in view.results.items() if name in statuses}
    view.own_state = "done" if view.results and view.own_state == "queued" else view.own_state
    return view


def past_run(storage: Storage, record: RunRecord) -> RunView:
    kind, _, backfill = record.launched_by.partition(":")
    record = (kind == "backfill" and storage.get_run(backfill)) or record
    view = RunView(storage.replay, storage.replay(record.run_id))
    if view.status != record.status:
        view.cut_short(record.status)
    return view


class Inspecting:
    _screen: Screen
    pipeline: Pipeline

    def status(
        self, *selection: object, partition: Wanted | None = None, config: Config | None = None
    ) -> Statuses:
        """The state of each asset, with the reasons for it."""
        repo = self.pipeline.current()
        names = selected(repo.graph, selection)
        check = self.pipeline.check(repo, names, config, partition)
        statuses = Statuses((name, check.status(name)) for name in names)
        self._screen.show(reports.status_report(statuses), statuses)
        return statuses

    def why(self, name: object, *, partition: Wanted | None = None) -> None:
        """What has changed since the asset last ran, in it or upstream of it."""
        repo = self.pipeline.current()
        names = outputs_named(repo.graph, name)
        check = self.pipeline.check(repo, names, None, partition)
        for output in names:
            self._screen.show(reports.why_report(output, check.status(output)))
        # "Its input has to run first" only moves the question, so the first causes follow.
        upstream = repo.graph.upstream(names).difference(names)
        statuses = ((n, check.status(n)) for n in repo.graph.public if n in upstream)
        causes = (
            (cause, status)
            for cause, status in statuses
            if not (
                status.is_current or all(isinstance(r, UpstreamPending) for r in status.reasons)
            )
        )
        for cause, status in islice(causes, _CAUSES_SHOWN):
            self._screen.show(reports.why_report(cause, status))

    def graph(self, *selection: object, save: str | Path | None = None) -> None:
        """Draws the assets in their present states, and can save that as .svg or .dot."""
        writers = {".svg": drawing.svg, ".dot": drawing.dot}
        if save and Path(save).suffix.lower() not in writers:
            raise ConfigurationError(f"Cannot save the graph as {save}. End it in .svg or .dot.")
        repo = self.pipeline.current()
        names = selected(repo.graph, selection)
        check, steps = self.pipeline.check(repo, names), steps_for(repo.graph, names)
        statuses = {o.name: check.status(o.name) for step in steps.values() for o in step.outputs}
        infos, marks = outline(repo.graph, steps), marks_for(repo, statuses)
        if save:
            multis = [key for key, step in steps.items() if step.role == "multi"]
            content = writers[Path(save).suffix.lower()](diagram_of(infos, multis), marks)
            try:
                Path(save).expanduser().write_text(content, "utf-8")
            except OSError as error:
                raise ConfigurationError(f"Cannot write {save}: {error.strerror}.") from None
        self._screen.show(reports.overview_report(infos, statuses, marks))

    def show(
        self, name: object, *, partition: Wanted | None = None, config: Config | None = None
    ) -> None:
        """The preview, metadata and output of an asset's result. The value is not loaded."""
        repo = self.pipeline.current()
        names = outputs_named(repo.graph, name)
        check = self.pipeline.check(repo, names, config, partition)
        for output in names:
            status = check.status(output)
            step = last_showing(repo, {output: status})
            self._screen.show(reports.show_report(output, status, step))

    def load(
        self,
        name: object,
        *,
        stale: bool = False,
        partition: KeyLike | None = None,
        config: Config | None = None,
    ) -> Any:
        """The value. An old one is refused, unless `stale` is set."""
        repo = self.pipeline.current()
        output = repo.output_named(name)
        value = self._load(repo, output, stale, partition, config)
        self.pipeline.registry.scanner.note_load(output, value)
        return value

    def _load(
        self,
        repo: NotebookRepository,
        output: str,
        stale: bool,
        partition: KeyLike | None,
        config: Config | None,
    ) -> Any:
        check = self.pipeline.check(repo, [output], config, partition)
        status = check.status(output)
        if status.as_of:
            self._screen.show(reports.quiet_line(f"rivers · {output} is as of {age(status.as_of)}"))
        if status.is_current:
            keys = list(status.partitions or [WHOLE])
            reading = Reading(keys, len(keys) > 1 or bool(status.partitions and not partition))
            return repo.load_stored(output, reading, check.survey.ledger.stored)
        if stale or repo.graph.producer[output].role == "external":
            return repo.load_node(output, partition_key=partition)
        why = "; ".join(map(str, status.reasons[:3]))
        has_earlier = repo.storage.store.latest([output]) or repo.storage.store.recorded_keys(
            output
        )
        raise ExecutionError(
            f"{output} {'failed' if status.state == 'failed' else 'is ' + status.state}: {why}.\n"
            f"`%rivers why {output}` has the cause. Update it with `%rivers run {output}`"
            + (", or add --stale to load its earlier value." if has_earlier else ".")
        )

    def logs(self, name: object = None) -> None:
        """All that an asset printed when it last ran, or else all that the last run printed."""
        repo = self.pipeline.current()
        storage, graph = repo.storage, repo.graph
        if name is None:
            runs, wanted = [run.run_id for run in storage.get_runs(1, whole_backfills=True)], ""
        else:
            is_instance = isinstance(name, str) and name not in graph.steps and graph.step_of(name)
            wanted = str(name) if is_instance else graph.producer[outputs_named(graph, name)[0]].key
            inner = (key for key, step in graph.steps.items() if step.parent == wanted)
            runs = list({*filter(None, map(storage.store.last_run_of, (wanted, *inner)))})
        prints = [
            event
            for run_id in runs
            for event in storage.replay(run_id)
            if isinstance(event, Printed)
            and (not wanted or event.step == wanted or graph.is_part_of(event.step, wanted))
        ]
        if self._screen.answers is not None:
            self._screen.answers += prints
            return
        heading = None
        for event in sorted(prints, key=lambda event: event.step):
            if heading != (heading := (event.step, event.hook)):
                print(f"── {event.step}" + (f", hook {event.hook}" if event.hook else ""))
            print(event.text, end="")
        if not prints:
            self._screen.show(reports.quiet_line("rivers · nothing was printed"))

    def runs(self, run_id: str | None = None) -> None:
        """Recent runs or, given the start of an id, that run as it was."""
        storage = self.pipeline.storage
        if run_id is None:
            self._screen.show(
                reports.runs_report(storage.get_runs(_RUNS_LISTED, whole_backfills=True))
            )
            return
        matches = storage.store.run_ids_from(run_id)
        record = storage.get_run(run_id) or (
            storage.get_run(matches[0]) if len(matches) == 1 else None
        )
        if record is None:
            problem = "More than one run starts" if matches else "No run starts"
            raise NodeNotFoundError(f"{problem} with {run_id!r}. List them with `%rivers runs`.")
        self._screen.show(run_report(past_run(storage, record)))
