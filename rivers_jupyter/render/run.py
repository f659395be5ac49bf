"""A run as HTML: one summary line, the graph, and a row for each step."""

from collections.abc import Collection, Iterator

from rivers.events import AssetEvent, Observation
from rivers_jupyter.render import graph, markup
from rivers_jupyter.render.markup import escape, faint, preformatted
from rivers_jupyter.render.values import GIST_LENGTH, output_html, result_html
from rivers_jupyter.render.words import RUN_STATES, failure_lines, progress, summary
from rivers_jupyter.views.run import ENDED, RunView, StepView

_MOST_ROWS, _MOST_INSTANCES, _MOST_OPEN = 40, 8, 3


def states(run: RunView) -> graph.States:
    return {key: (step.state, progress(step)) for key, step in run.steps.items()}


def header(run: RunView) -> str:
    state = RUN_STATES[run.status]
    job = f"job {run.start.job} · " if run.start and run.start.job else ""
    aside = f"{job}run {run.start.run_id[:8]}" if run.start else ""
    share = sum(step.state in ENDED for step in run.steps.values()) / max(len(run.steps), 1)
    bar = f'<div class="rv-bar rv-{state}"><div style="width:{share:.0%}"></div></div>'
    return markup.head(state, summary(run), aside) + bar


def _interest(step: StepView) -> int:
    if step.state == "failed":
        return 3
    if step.output.blocks or step.notes or step.retries:
        return 2
    return step.state in ("running", "waiting")


def _most_interesting(
    steps: Collection[StepView], count: int, focus: Collection[str]
) -> list[StepView]:
    def rank(step: StepView) -> tuple[int, bool, bool]:
        return _interest(step), step.state == "done", step.key in focus

    kept = {step.key for step in sorted(steps, key=rank, reverse=True)[:count]}
    return [step for step in steps if step.key in kept]


def listed(run: RunView, focus: Collection[str] = ()) -> Iterator[StepView]:
    """The steps that get a row. In a large run, those with most to say."""
    for step in _most_interesting(run.steps.values(), _MOST_ROWS, focus):
        run.recall(step)
        yield step
        telling = [instance for instance in step.instances if _interest(instance) > 1]
        yield from _most_interesting(telling, _MOST_INSTANCES, ())


def rows(run: RunView, focus: Collection[str] = ()) -> list[str]:
    """The results of `focus` are unfolded. By default, those are the new ends of the graph."""
    if not focus:
        inputs = {key for step in run.steps.values() for key in step.info["after"]}
        ends = [
            key for key, step in run.steps.items() if key not in inputs and step.state == "done"
        ]
        focus = ends[-_MOST_OPEN:]
    shown = list(listed(run, focus))
    drawn = [step_row(step, is_open=step.key in focus) for step in shown]
    if left := len(run.steps) - sum(step.fan_out is None for step in shown):
        more = faint(f"and {left:,} more steps. See one with `%rivers show NAME`.")
        drawn.append(f'<div class="rv-row rv-line" data-step="">{more}</div>')
    return drawn


def gist(step: StepView) -> str:
    if step.failure:
        return step.failure["error"].partition("\n")[0]
    if step.state in ("waiting", "skipped"):
        return f"waiting for {step.holdup}" if step.state == "waiting" else f"{step.holdup} failed"
    if step.instances or (step.info["kind"] == "split" and step.fan_out is None):
        return f"{len(step.instances):,} items" if step.own_state in ENDED else ""
    if step.info["kind"] == "multi":
        return ", ".join(step.results)
    return "".join(_result_gist(result) for result in step.results.values())


def _result_gist(result: AssetEvent) -> str:
    if result.preview:
        return " ".join(result.preview["text"].split())[:GIST_LENGTH]
    return (
        f"data version {result.data_version}"
        if isinstance(result, Observation) and result.data_version
        else ""
    )


def step_row(step: StepView, *, is_open: bool) -> str:
    folded = "".join(
        f"<div><b>{escape(name)}</b> {escape(_result_gist(result))}</div>"
        * (step.info["kind"] == "multi")
        + result_html(result)
        for name, result in step.results.items()
    )
    below = [faint(note) for note in step.notes]
    below += [
        faint(f"Try {n} failed: {failure['error'][:200]}")
        for n, failure in enumerate(step.retries, 1)
    ][-3:]
    below.append(output_html(step.output, step.key, is_earlier=step.made_by is not None))
    if step.failure:
        below.append(preformatted("\n".join(failure_lines(step.failure)), "rv-error rv-failed"))
    aside = " · ".join(filter(None, ["" if step.instances else step.place, progress(step)]))
    return markup.row(
        step.state,
        step.key,
        escape(gist(step)),
        aside,
        folded=folded,
        is_open=is_open,
        below="".join(below),
    )


def run_html(run: RunView, focus: Collection[str] = (), *, with_graph: bool = True) -> str:
    picture = graph.picture(run.start.steps, states(run)) if run.start and with_graph else ""
    return markup.card(header(run), picture, *rows(run, focus))
