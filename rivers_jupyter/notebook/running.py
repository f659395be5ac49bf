"""The commands that run steps."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rivers import Asset, BackfillResult, Executor, Outcome, PartitionKeyRange, RunHandle, RunResult
from rivers.definitions.executors import Parallel
from rivers.definitions.jobs import Config
from rivers.exceptions import ConfigurationError, ExecutionError
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.planning.action_plan import actions_of
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named, select
from rivers.reasons import Reason
from rivers.repository import handle
from rivers.repository.asking import Wanted
from rivers.repository.jobs import job_order
from rivers.repository.launcher import Order
from rivers.repository.status import Check
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.registry import NotebookRepository
from rivers_jupyter.notebook.settings import read_executor, read_workers, with_workers
from rivers_jupyter.render.reports import Statuses, quiet_line, status_report
from rivers_jupyter.render.text import failure_report
from rivers_jupyter.render.words import some
from rivers_jupyter.widgets.live_run import LiveRun
from rivers_jupyter.widgets.screen import Screen

_MOST_UNFOLDED, _MOST_TARGETS_NAMED = 6, 50
ALL_AT_ONCE = 64
"""As a backfill's width, it leaves the workers and the pools as the only limits."""


def selected(graph: Graph, selection: Sequence[object]) -> list[str]:
    """Terms such as `+name` and `group:G`, or classes. Nothing selects all."""
    terms = [item for item in selection if isinstance(item, str)]
    objects = (item for item in selection if not isinstance(item, str))
    terms += [name for item in objects for name in outputs_named(graph, item)]
    return select(graph, terms) if selection else graph.public


def _executor(usual: Executor, named: Executor | str | None, workers: int | str | None) -> Executor:
    chosen = read_executor(named) if named else usual
    if workers and not isinstance(chosen, Parallel):
        raise ConfigurationError("Only local workers can be counted. Add --executor parallel.")
    return with_workers(chosen, read_workers(workers))


def _range(first: str | None, last: str | None) -> PartitionKeyRange | None:
    return None if first is None and last is None else PartitionKeyRange.single(first, last)


def _extent(keys: Collection[str]) -> str:
    listed = list(keys)
    if len(listed) < 2:
        return (listed[0] or "all of it") if listed else "no partitions"
    return f"{len(listed):,} partitions, {listed[0]} to {listed[-1]}"


def _copies_read(repo: NotebookRepository, known: Mapping[str, Fingerprint]) -> Iterator[str]:
    """After `orders = %rivers load orders`, a step that forgets the parameter still works."""
    for key, fingerprint in known.items():
        for unit in fingerprint.units:
            if (
                unit.label in repo.assets
                and unit.kind == "value"
                and not isinstance(unit.value, Asset)
            ):
                yield (
                    f"{key} reads the variable {unit.label}, which does not follow the asset of "
                    "that name. To depend on the asset, make it a parameter."
                )


class Running:
    _screen: Screen
    pipeline: Pipeline

    def run(
        self,
        *selection: object,
        force: bool = False,
        dry_run: bool = False,
        job: str | None = None,
        partition: Wanted | None = None,
        config: Config | None = None,
        executor: Executor | str | None = None,
        workers: int | str | None = None,
        background: bool = False,
        raise_on_error: bool = True,
        yes: bool = False,
    ) -> Any:
        """Brings the selection up to date, with whatever upstream needs it.

        Gives a `RunResult`, a `RunHandle` in the background, or statuses for a dry run.
        """
        repo = self.pipeline.current()
        if job and selection:
            raise ConfigurationError("A job has its own selection. Give --job or names, not both.")
        if not repo.graph.steps:
            raise ExecutionError("There are no assets yet. Define a class that inherits rs.Asset.")
        named = selected(repo.graph, selection) if selection else None
        order = (
            job_order(repo.graph, repo.get_job(job)) if job else Order(named, include_upstream=True)
        )
        if order.action:
            self._confirm(repo, replace(order, partitions=partition), yes=yes, dry_run=dry_run)
        order = replace(
            order,
            only_stale=not order.action,
            force=force,
            stop_on_failure=False,
            config=config,
            executor=_executor(order.executor or repo.default_executor, executor, workers),
            is_background=background,
            partitions=partition,
        )
        if dry_run:
            return self._dry_run(repo, order)
        steps = {repo.graph.producer[name].key for name in order.named or ()}
        focus = steps if selection and len(steps) <= _MOST_UNFOLDED else ()
        return self._carry_out(repo, order, focus, raise_on_error=raise_on_error)

    def backfill(
        self,
        *selection: object,
        first: str | None = None,
        last: str | None = None,
        force: bool = False,
        dry_run: bool = False,
        config: Config | None = None,
        executor: Executor | str | None = None,
        workers: int | str | None = None,
        background: bool = False,
        raise_on_error: bool = True,
    ) -> BackfillResult:
        """Runs the partitions in a range that are missing, failed or stale."""
        repo = self.pipeline.current()
        order = Order(
            selected(repo.graph, selection) if selection else None,
            include_upstream=True,
            only_stale=True,
            force=force,
            stop_on_failure=False,
            config=config,
            executor=_executor(repo.default_executor, executor, workers),
            is_background=background,
            partitions=_range(first, last),
            backfill_width=ALL_AT_ONCE,
        )
        if dry_run:
            result = repo.carry_out_backfill(order, dry_run=True)
        else:
            ran = self._carry_out(repo, order, (), raise_on_error=raise_on_error)
            result = BackfillResult.of(repo.get_backfill(ran.run_id))
            self._screen.mark_shown(result)
        return result

    def action(
        self,
        verb: str,
        *selection: object,
        partition: Wanted | None = None,
        first: str | None = None,
        last: str | None = None,
        yes: bool = False,
        config: Config | None = None,
        background: bool = False,
        raise_on_error: bool = True,
    ) -> Any:
        """Runs a verb of the selected assets, or of all that have it."""
        repo, named = self.pipeline.current(), None
        if selection:
            # A pattern stands for those of its matches that have the verb.
            named = selected(repo.graph, selection)
            having = [n for n in named if verb in actions_of(repo.graph, n) or n in selection]
            named = having or named
        wanted = _range(first, last)
        if partition is not None and wanted:
            raise ConfigurationError("Give --partition, or --from and --to, not both.")
        order = Order(
            named, stop_on_failure=False, config=config, is_background=background, action=verb
        )
        order = replace(order, partitions=partition)
        if wanted:
            order = replace(order, partitions=wanted, backfill_width=ALL_AT_ONCE)
        self._confirm(repo, order, yes=yes)
        return self._carry_out(repo, order, (), raise_on_error=raise_on_error)

    def _confirm(
        self, repo: NotebookRepository, order: Order, *, yes: bool, dry_run: bool = False
    ) -> None:
        _, asked = repo.launcher.plan(*repo.launcher.narrowed(order))
        verb = str(order.action)
        targets = some(
            (f"{name} ({_extent(keys)})" for name, keys in asked.items()), _MOST_TARGETS_NAMED
        )
        if dry_run:
            raise ConfigurationError(f"An action has no dry run. {verb} would act on {targets}.")
        outcomes = {actions_of(repo.graph, name)[verb].outcome for name in asked}
        if Outcome.Unmaterialize in outcomes and not yes:
            raise ConfigurationError(f"{verb} would remove {targets}. Add --yes to go ahead.")

    def start(self, order: Order) -> None:
        """Runs in the background, with no output under any cell."""
        order = replace(order, stop_on_failure=False, is_background=True)
        self._carry_out(self.pipeline.current(), order, (), raise_on_error=False, in_cell=False)

    def observe(self, *selection: object, partition: Wanted | None = None) -> Any:
        """Observes the selected external assets, or all of them."""
        repo = self.pipeline.current()
        names = selected(repo.graph, selection)
        observable = [n for n in names if n in repo.assets and repo.assets[n].observe_fn]
        if not observable:
            raise ConfigurationError(
                "Nothing there can be observed. Give an rs.ExternalAsset an observe()."
            )
        return self._carry_out(
            repo,
            Order(observable, stop_on_failure=False, partitions=partition),
            (),
            raise_on_error=True,
        )

    def _carry_out(
        self,
        repo: NotebookRepository,
        order: Order,
        focus: Collection[str],
        *,
        raise_on_error: bool,
        in_cell: bool = True,
    ) -> RunResult | RunHandle:
        run, live = repo.prepare(order), LiveRun(self._screen, repo.storage, focus, in_cell=in_cell)
        if not (order.config or order.action):
            self.pipeline.hints.learn(run.reuse.judge.fingerprints)
        for warning in _copies_read(repo, run.reuse.judge.fingerprints) if in_cell else ():
            self._screen.show(quiet_line(f"rivers · {warning}"))
        if order.is_background:
            self._screen.mark_shown(run.id)
            return RunHandle(run, live, raise_on_error=raise_on_error)
        with live as listener:
            result, error = run.execute(listener)
        if not result.success and raise_on_error:
            raise ExecutionError(failure_report(live.view) or "The run was canceled.") from error
        return result

    def _dry_run(self, repo: NotebookRepository, order: Order) -> Any:
        graph, (order, keyring) = repo.graph, repo.launcher.narrowed(order)
        _, asked = repo.launcher.plan(order, keyring)  # It refuses whatever the run would.
        outputs, wish = order.outputs(graph), order.wish(graph, asked)
        keys = asked if order.partitions else None
        check, statuses = (
            Check(graph, repo.storage.store, outputs, order.config, wish, keys),
            Statuses(),
        )
        for name, step in graph.producer.items():
            if name in outputs and not step.parent and check.would_run(name):
                status = check.status(name)
                why = "it is forced" if order.force else "it is observed first"
                statuses[name] = replace(status, reasons=status.reasons or (Reason(why),))
        title = f"Would run up to {len(statuses):,}" if statuses else "Nothing would run"
        self._screen.show(status_report(statuses, title), statuses)
        return statuses

    def cancel(self) -> None:
        """Stops the runs in the background. What has finished is kept."""
        running = list(handle.active)
        for run in running:
            run.cancel()
        news = (
            f"canceling {len(running)} run{'s' * (len(running) > 1)}"
            if running
            else "nothing is running"
        )
        self._screen.show(quiet_line(f"rivers · {news}"))
