"""A run as HTML: one summary line, the graph, and a row for each step."""

from collections.abc import Collection, Iterator

from rivers.events import AssetEvent, Observation
from rivers.partitions.keys import WHOLE, name_at
from rivers_jupyter.render import graph, markup
from rivers_jupyter.render.diagram import Mark, diagram_of
from rivers_jupyter.render.grid import grid_html
from rivers_jupyter.render.markup import escape, faint, preformatted
from rivers_jupyter.render.timeline import timeline
from rivers_jupyter.render.values import GIST_LENGTH, output_html, result_html
from rivers_jupyter.render.words import (
    RUN_STATES,
    count_of,
    duration,
    failure_lines,
    progress,
    summary,
)
from rivers_jupyter.views.estimate import seconds_left
from rivers_jupyter.views.run import ENDED, RunView, StepView

_MOST_ROWS, _MOST_INSTANCES, _MOST_OPEN, _MOST_UNTIDIED = 40, 8, 3, 6


def step_mark(step: StepView) -> Mark:
    return Mark(step.state, progress(step), step.seconds)


def marks_of(run: RunView) -> dict[str, Mark]:
    marks = {}
    for step in run.steps.values():
        marks.update(dict.fromkeys(step.info["outputs"], step_mark(step)))
    return marks


def partition_states(run: RunView) -> dict[str, dict[str, str]]:
    partitioned = (step for step in run.steps.values() if step.kept is not None and step.instances)
    return {
        step.key: dict(step.partition_states()) for step in partitioned if not step.info["parent"]
    }


def headline(run: RunView) -> tuple[str, str, float]:
    """The run's state, a line about it, and the share of it that is done."""
    ended = sum(
        sum(step.tally[state] for state in ENDED) / len(step.instances)
        if step.instances
        else step.state in ENDED
        for step in run.steps.values()
    )
    share = ended / max(len(run.steps), 1)
    left = seconds_left(run) if run.status == "Running" else None
    if not left:
        return RUN_STATES[run.status], summary(run), share
    ahead = f"about {duration(max(left, 1)).replace('.0 ', ' ')} left"
    return "running", f"{summary(run)} · {ahead}", run.seconds / (run.seconds + left)


def header(run: RunView) -> str:
    state, title, share = headline(run)
    job = f"job {run.start.job} · " if run.start and run.start.job else ""
    job += f"{run.start.action} · " if run.start and run.start.action else ""
    aside = f"{job}run {run.start.run_id[:8]}" if run.start else ""
    return markup.head(state, title, aside) + markup.bar(state, share)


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
        yield from telling_instances(step)


def telling_instances(step: StepView) -> list[StepView]:
    telling = [instance for instance in step.instances if _interest(instance) > 1]
    return _most_interesting(telling, _MOST_INSTANCES, ())


def rows(run: RunView, focus: Collection[str] = ()) -> list[str]:
    """The results of `focus` are unfolded. By default, those are the new ends of the graph."""
    if not focus:
        inputs = {key for step in run.steps.values() for key in step.info["after"]}
        ends = [
            key for key, step in run.steps.items() if key not in inputs and step.state == "done"
        ]
        focus = ends[-_MOST_OPEN:]
    shown = list(listed(run, focus))
    # When a run is over, the steps with nothing to say go behind one line.
    is_tidied = run.status != "Running" and len(shown) > _MOST_UNTIDIED
    by_key = {name: states for name, states in partition_states(run).items() if len(states) > 1}
    drawn = [grid_html(by_key)] if by_key else []
    quiet: list[str] = []
    for step in shown:
        is_quiet = is_tidied and not _interest(step) and step.key not in focus
        (quiet if is_quiet else drawn).append(step_row(step, is_open=step.key in focus))
    left = len(run.steps) - sum(step.fan_out is None for step in shown)
    others = count_of(len(quiet) + left, "more step" if drawn else "step")
    if left:
        more = faint(f"and {count_of(left, 'more step')}. See one with `%rivers show NAME`.")
        (quiet or drawn).append(f'<div class="rv-row rv-line" data-step="">{more}</div>')
    if quiet:
        drawn.append(markup.drawer(others, "".join(quiet)))
    if len(run.spans) > 1:
        drawn.append(markup.drawer("Timeline", timeline(run)))
    return drawn


def gist(step: StepView) -> str:
    if step.failure:
        return step.failure["error"].partition("\n")[0]
    if step.state in ("waiting", "skipped"):
        return f"waiting for {step.holdup}" if step.state == "waiting" else f"{step.holdup} failed"
    if step.kept is not None:
        due = sum(len(instance.keys) for instance in step.instances)
        return count_of(due or step.kept, "partition") + f", and {step.kept:,} up to date" * bool(
            due and step.kept
        )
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


def results_html(step: StepView) -> str:
    return "".join(
        f"<div><b>{escape(name_at(name, result.partition or WHOLE))}</b> "
        f"{escape(_result_gist(result))}</div>"
        * (step.info["kind"] == "multi" or step.kept is not None)
        + result_html(result)
        for name, result in step.results.items()
    )


def remarks_html(step: StepView) -> str:
    """Its notes, what it and its hooks printed, and its error."""
    parts = [faint(note) for note in step.notes]
    parts += [
        faint(f"Try {n} failed: {failure['error'][:200]}")
        for n, failure in enumerate(step.retries, 1)
    ][-3:]
    parts.append(output_html(step.output, step.key, is_earlier=step.made_by is not None))
    if step.failure:
        parts.append(preformatted("\n".join(failure_lines(step.failure)), "rv-error rv-failed"))
    return "".join(parts)


def step_row(step: StepView, *, is_open: bool, mark: Mark | None = None) -> str:
    """`mark` stands in for the state in which its run left it."""
    state, words, _ = mark or step_mark(step)
    aside = " · ".join(filter(None, ["" if step.instances else step.place, words]))
    return markup.row(
        state,
        step.key,
        escape(gist(step)),
        aside,
        folded=results_html(step),
        is_open=is_open,
        below=remarks_html(step),
    )


def run_html(run: RunView, focus: Collection[str] = ()) -> str:
    picture = graph.picture(diagram_of(run.start.steps), marks_of(run)) if run.start else ""
    return markup.card(header(run), picture, *rows(run, focus))
