"""What ran where and when, as one lane for each worker."""

import time
from collections import defaultdict
from collections.abc import Iterator

from rivers_jupyter.render.markup import escape
from rivers_jupyter.render.words import count_of, duration
from rivers_jupyter.views.run import RunView, Span

_MOST_LANES, _BARS_A_LANE = 16, 120


def _lanes(spans: list[Span], now: int) -> dict[str, list[Span]]:
    """Async steps overlap in one place, so each takes the first lane that is free."""
    lanes: defaultdict[tuple[str, int], list[Span]] = defaultdict(list)
    for span in spans:
        level = 0
        while span.place == "async" and level < _MOST_LANES - 1:
            taken = lanes[span.place, level]
            if not taken or (taken[-1].end or now) <= span.start:
                break
            level += 1
        lanes[span.place, level].append(span)
    ordered = sorted(lanes, key=lambda lane: (len(lane[0]), lane))
    return {f"{place} {n + 1}" if n else place: lanes[place, n] for place, n in ordered}


def _merged(spans: list[Span], now: int, grain: float) -> Iterator[list[Span]]:
    """Neighbours that are too short to see share a bar."""
    bar: list[Span] = []
    for span in spans:
        if bar and (span.state != bar[0].state or (span.end or now) - bar[0].start > grain):
            yield bar
            bar = []
        bar.append(span)
    yield bar


def timeline(run: RunView) -> str:
    if run.start is None or not run.spans:
        return ""
    now = time.time_ns() if run.status == "Running" else run.latest
    began, length = run.start.time, max(now - run.start.time, 1)
    rows = []
    for place, spans in _lanes(run.spans, now).items():
        bars = []
        for bar in _merged(spans, now, length / _BARS_A_LANE):
            start, end = bar[0].start, bar[-1].end or now
            name = bar[0].step if len(bar) == 1 else count_of(len(bar), "step")
            share = (end - start) / length
            bars.append(
                f'<span class="rv-{bar[0].state}" style="left:{(start - began) / length:.1%};'
                f'width:{share:.1%}" title="{escape(name)} · {duration((end - start) / 1e9)}">'
                f"{escape(name) if share > 0.04 else ''}</span>"
            )
        rows.append(f'<div class="rv-faint">{escape(place)}</div><div>{"".join(bars)}</div>')
    ticks = "".join(f"<i>{duration(length * n / 4e9) if n else 0}</i>" for n in range(5))
    return f'<div class="rv-timeline">{"".join(rows)}<div></div><footer>{ticks}</footer></div>'
