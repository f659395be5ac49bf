"""The commands that run steps."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from rivers import Asset, BackfillResult, Executor, PartitionKeyRange, RunHandle, RunResult
from rivers.definitions.executors import Parallel
from rivers.definitions.jobs import Config
from rivers.exceptions import ConfigurationError, ExecutionError
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.planning.action_plan import actions_of
from rivers.planning.selection import selected
from rivers.repository import handle
from rivers.repository.asking import Wanted
from rivers.repository.backfills import only_planned
from rivers.repository.jobs import job_order
from rivers.repository.orders import Order
from rivers_jupyter.notebook.forecasts import confirm, would_run
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.registry import NotebookRepository
from rivers_jupyter.notebook.settings import read_executor, read_workers, with_workers
from rivers_jupyter.render.reports import quiet_line, status_report
from rivers_jupyter.render.text import failure_report
from rivers_jupyter.render.words import count_of
from rivers_jupyter.widgets.live_run import LiveRun
from rivers_jupyter.widgets.screen import Screen

_MOST_UNFOLDED = 6
ALL_AT_ONCE = 64
"""As a backfill's width, it leaves the workers and the pools as the only limits."""


def _executor(usual: Executor, named: Executor | str | None, workers: int | str | None) -> Executor:
    chosen = read_executor(named) if named else usual
    if workers and not isinstance(chosen, Parallel):
        raise ConfigurationError("Only local workers can be counted. Add --executor parallel.")
    return with_workers(chosen, read_workers(workers))


def _range(first: str | None, last: str | None) -> PartitionKeyRange | None:
    return None if first is None and last is None else PartitionKeyRange.single(first, last)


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
            confirm(repo, replace(order, partitions=partition), yes=yes, dry_run=dry_run)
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
            statuses = would_run(repo, order)
            title = f"Would run up to {len(statuses):,}" if statuses else "Nothing would run"
            self._screen.show(status_report(statuses, title), statuses)
            return statuses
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
            result = only_planned(repo.prepare(order), repo.storage)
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
        confirm(repo, order, yes=yes)
        return self._carry_out(repo, order, (), raise_on_error=raise_on_error)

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

    def cancel(self) -> None:
        """Stops the runs in the background. What has finished is kept."""
        count = handle.cancel_all()
        news = f"canceling {count_of(count, 'run')}" if count else "nothing is running"
        self._screen.show(quiet_line(f"rivers · {news}"))
