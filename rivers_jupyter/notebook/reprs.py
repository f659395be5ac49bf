"""How rivers' own objects look when a cell ends with one."""

from rivers import BackfillResult, CodeRepository, Job, RunHandle, RunResult
from rivers.definitions.assets import Asset, SingleAsset
from rivers.definitions.record import name_of
from rivers.planning.plan import outline
from rivers_jupyter.notebook.debugging import Inputs
from rivers_jupyter.notebook.members import is_asset_class
from rivers_jupyter.render import graph, markup
from rivers_jupyter.render.diagram import Mark, diagram_of
from rivers_jupyter.render.reports import Report, Statuses, quiet_line, status_report
from rivers_jupyter.render.words import count_of, some
from rivers_jupyter.widgets.screen import Screen


def teach_reprs(screen: Screen) -> None:
    screen.teach(RunResult, _result)
    screen.teach(RunHandle, lambda handle: quiet_line(f"run {handle.run_id[:8]} · {handle.status}"))
    screen.teach(BackfillResult, _backfill)
    screen.teach(Statuses, status_report)
    screen.teach(
        Inputs, lambda inputs: Report(repr(inputs), markup.page(markup.preformatted(repr(inputs))))
    )
    screen.teach(CodeRepository, _repository)
    screen.teach(Job, _job)
    screen.teach(SingleAsset, lambda asset: how_to_load(asset.name))
    screen.teach_figures()


def _result(result: RunResult) -> Report:
    rows = [
        markup.row("failed", name, markup.escape(error), "")
        for name, error in result.failed_assets[:20]
    ]
    for state, label, names in (
        ("done", "ran", result.materialized_assets),
        ("cached", "up to date", result.cached_assets),
    ):
        rows += [
            markup.row(state, label, markup.escape(some(names, 12)), f"{len(names):,}")
        ] * bool(names)
    state, title = (
        ("done", "The run succeeded") if result.success else ("failed", "The run did not succeed")
    )
    return Report(
        repr(result), markup.card(markup.head(state, title, f"run {result.run_id[:8]}"), *rows)
    )


def _backfill(result: BackfillResult) -> Report:
    keys = [str(key) for key in result.partition_keys]
    counts = {"completed": result.completed, "failed": result.failed, "canceled": result.canceled}
    ending = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    ending = ending or (result.status if keys else "nothing to run")
    what = count_of(len(keys), "partition") + (f": {some(keys, 4)}" if keys else "")
    return quiet_line(
        f"rivers · would backfill {what}"
        if result.is_dry_run
        else f"rivers · backfill {result.backfill_id[:8]} of {what} · {ending}"
    )


def _repository(repo: CodeRepository) -> Report:
    """Showing a repository must not resolve it, so this draws its shape and no states."""
    steps = {
        key: step for key, step in repo.graph.steps.items() if key not in repo.graph.inner_only
    }
    marks = dict.fromkeys(repo.graph.outputs, Mark("defined", ""))
    picture = graph.picture(diagram_of(outline(repo.graph, steps)), marks)
    title = f"{len(repo.assets):,} assets" + f" · jobs: {some(repo.jobs)}" * bool(repo.jobs)
    return Report(repr(repo), markup.card(markup.head("defined", title), picture))


def _job(job: Job) -> Report:
    names = some(filter(None, map(name_of, job.assets)), 20)
    return Report(
        repr(job), markup.card(markup.row("defined", f"job {job.name}", markup.escape(names), ""))
    )


def asset_mistaken_for_value(error: BaseException | None) -> str:
    """The name that a cell used as if it held data, which may be an asset's."""
    owner = error.obj if isinstance(error, AttributeError) else None
    if isinstance(owner, Asset) or is_asset_class(owner):
        return name_of(owner) or ""
    return (error.name or "") if isinstance(error, NameError) else ""


def how_to_load(name: str) -> Report:
    return quiet_line(f"rivers · {name} is an asset. For its value: %rivers load {name}")
