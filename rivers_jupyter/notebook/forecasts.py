"""What an order would do, for a dry run and for an action that needs a yes."""

from collections.abc import Collection
from dataclasses import replace

from rivers.definitions.actions import Outcome
from rivers.exceptions import ConfigurationError
from rivers.planning.action_plan import actions_of
from rivers.reasons import Reason
from rivers.repository.orders import Order
from rivers.repository.status import Check
from rivers_jupyter.notebook.registry import NotebookRepository
from rivers_jupyter.render.reports import Statuses
from rivers_jupyter.render.words import some

_MOST_TARGETS_NAMED = 50


def _extent(keys: Collection[str]) -> str:
    listed = list(keys)
    if len(listed) < 2:
        return (listed[0] or "all of it") if listed else "no partitions"
    return f"{len(listed):,} partitions, {listed[0]} to {listed[-1]}"


def confirm(repo: NotebookRepository, order: Order, *, yes: bool, dry_run: bool = False) -> None:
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


def would_run(repo: NotebookRepository, order: Order) -> Statuses:
    graph, (order, keyring) = repo.graph, repo.launcher.narrowed(order)
    _, asked = repo.launcher.plan(order, keyring)  # It refuses whatever the run would.
    outputs, wish = order.outputs(graph), order.wish(graph, asked)
    keys = asked if order.partitions else None
    check = Check(graph, repo.storage.store, outputs, order.config, wish, keys)
    statuses = Statuses()
    for name, step in graph.producer.items():
        if name in outputs and not step.parent and check.would_run(name):
            status = check.status(name)
            why = "it is forced" if order.force else "it is observed first"
            statuses[name] = replace(status, reasons=status.reasons or (Reason(why),))
    return statuses
