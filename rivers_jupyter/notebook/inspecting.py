"""The commands that look at the pipeline and its history, and run nothing."""

from itertools import islice
from pathlib import Path
from typing import Any

from rivers.definitions.arguments import Reading
from rivers.definitions.jobs import Config
from rivers.events import Printed
from rivers.exceptions import ConfigurationError, ExecutionError, NodeNotFoundError
from rivers.partitions.keys import WHOLE, KeyLike
from rivers.planning.plan import outline
from rivers.planning.selection import outputs_named, selected
from rivers.reasons import UpstreamPending
from rivers.repository.asking import Wanted
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.recollection import last_showing, marks_for, past_run, steps_for
from rivers_jupyter.notebook.registry import NotebookRepository
from rivers_jupyter.render import graph as drawing
from rivers_jupyter.render import reports
from rivers_jupyter.render.diagram import diagram_of
from rivers_jupyter.render.reports import Statuses
from rivers_jupyter.render.words import age
from rivers_jupyter.widgets.live_run import run_report
from rivers_jupyter.widgets.screen import Screen

_RUNS_LISTED, _CAUSES_SHOWN = 20, 3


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
            return repo.loader.among(check.survey.ledger.stored, output, reading)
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
