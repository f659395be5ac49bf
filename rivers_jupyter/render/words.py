"""The phrases that the HTML, SVG and text views share."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from rivers.events import Failure, StepInfo
from rivers_jupyter.views.run import RunView, StepView

GLYPHS = {
    **dict.fromkeys(("done", "fresh", "cached"), "✓"),
    **dict.fromkeys(("queued", "missing", "defined"), "○"),
    **dict.fromkeys(("skipped", "canceled"), "⊘"),
    **dict.fromkeys(("waiting", "snapshot"), "◷"),
    "running": "◐",
    "retrying": "↻",
    "stale": "△",
    "failed": "✕",
}
RUN_STATES = {
    "Queued": "queued",
    "Running": "running",
    "Success": "done",
    "Failure": "failed",
    "Canceled": "canceled",
}
_COUNTED = {"failed": "failed", "done": "ran", "cached": "up to date", "running": "running"}
_COUNTED |= {state: state for state in ("retrying", "waiting", "queued", "skipped", "canceled")}


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds * 1000, 1):.0f} ms"
    for limit, unit, length in ((60, "s", 1), (3600, "min", 60), (172_800, "h", 3600)):
        if seconds < limit:
            return f"{seconds / length:.{seconds < 10 * length:d}f} {unit}"
    return f"{seconds / 86400:.0f} days"


def age(nanoseconds: int) -> str:
    return f"{duration(max((time.time_ns() - nanoseconds) / 1e9, 1)).replace('.0 ', ' ')} ago"


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(nanoseconds: float) -> str:
    return f"{datetime.fromtimestamp(nanoseconds / 1e9):%Y-%m-%d %H:%M:%S}"


def some(names: Iterable[str], most: int = 6) -> str:
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def summary(run: RunView) -> str:
    counts = Counter(step.state for step in run.steps.values() if step.kept is None)
    for step in run.steps.values():
        if step.kept is not None:
            counts.update(state for _, state in step.partition_states())
            counts["cached"] += step.kept
    parts = [f"{counts[state]:,} {word}" for state, word in _COUNTED.items() if counts[state]]
    return " · ".join([*(parts or ["nothing to run"]), duration(run.seconds)])


def progress(step: StepView) -> str:
    """A few words on how far a step is."""
    state, seconds = step.state, step.seconds
    if step.instances and state != "done":
        return f"{step.tally['done'] + step.tally['cached']:,} of {len(step.instances):,}"
    if state in ("done", "running") and seconds is not None:
        return duration(seconds) + (f" · try {step.attempt}" if step.attempt > 1 else "")
    if state == "cached":
        return f"as of {age(step.as_of)}" if step.as_of else "up to date"
    return state


def kind_of(info: StepInfo) -> str:
    if info["kind"] == "multi":
        return count_of(len(info["outputs"]), "output")
    kind = {"single": "", "action": "", "split": "fan-out"}.get(info["kind"], info["kind"])
    return ", ".join(info["kinds"]) or kind or "asset"


def failure_lines(failure: Failure) -> list[str]:
    lines = []
    for frame in failure["frames"]:
        lines.append(f"{frame['place']}, line {frame['line']}, in {frame['function']}")
        texts = [text for _, text in frame["source"] if text]
        indent = min((len(text) - len(text.lstrip()) for text in texts), default=0)
        for number, text in frame["source"]:
            mark = "→" if number == frame["line"] else " "
            lines.append(f"{mark} {number:>3}  {text[indent:]}".rstrip())
    cause = [f"(caused by {failure['cause']})"] if "cause" in failure else []
    return [*lines, failure["error"], *cause, *filter(None, [failure.get("hint")])]
