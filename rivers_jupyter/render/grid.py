"""The states of partitions, as a strip for each asset. A cell's height tells its state too."""

import base64
import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rivers.partitions.keys import parts_of
from rivers_jupyter.render.diagram import MOST_URGENT_FIRST
from rivers_jupyter.render.markup import button, escape, faint

_MOST_CELLS, _MOST_STRIPS, _MOST_STRIPS_AN_ASSET = 366, 40, 12
_RANK = {state: rank for rank, state in enumerate(MOST_URGENT_FIRST)}
# An image cannot ask the page for its theme, so these suit both.
_LOOKS = {
    **dict.fromkeys(MOST_URGENT_FIRST, ("#8d96a180", 4)),
    **dict.fromkeys(("done", "fresh", "cached"), ("#4cb782", 13)),
    **dict.fromkeys(("stale", "waiting", "retrying"), ("#e5a82e", 8)),
    "snapshot": ("#3aafc0", 11),
    "running": ("#3b8cf5", 16),
    "failed": ("#e5484d", 18),
}


class Choice(NamedTuple):
    asset: str
    keys: Sequence[str]

    @property
    def ends(self) -> tuple[str, str]:
        return self.keys[0], self.keys[-1]

    @property
    def words(self) -> str:
        count = len(self.keys)
        return self.keys[0] if count == 1 else f"{count:,} partitions, {' to '.join(self.ends)}"


def _strips(name: str, keys: list[str]) -> dict[str, list[str]]:
    """With several dimensions, the longest runs along the strip, and the others make the rows."""
    if "|" not in keys[0]:
        return {name: keys}
    columns = list(zip(*(key.split("|") for key in keys), strict=True))
    along = max(range(len(columns)), key=lambda index: len(set(columns[index])))
    rows: dict[tuple[str, ...], list[str]] = {}
    for key, row in zip(
        keys, zip(*columns[:along], *columns[along + 1 :], strict=True), strict=True
    ):
        rows.setdefault(row, []).append(key)
    if len(rows) > _MOST_STRIPS_AN_ASSET:
        return {name: keys}
    return {
        f"{name} · {', '.join(parts_of('|'.join(row)).values())}": own for row, own in rows.items()
    }


def _cells(keys: Sequence[str]) -> list[Sequence[str]]:
    count = min(len(keys), _MOST_CELLS)
    return [keys[n * len(keys) // count : (n + 1) * len(keys) // count] for n in range(count)]


def _picture(cells: list[Sequence[str]], states: Mapping[str, str], label: str) -> str:
    """A cell of several keys shows the most urgent."""
    worst = [min({*map(states.__getitem__, cell)}, key=_RANK.__getitem__) for cell in cells]
    gap = min(0.2, len(cells) / 300) if len(cells) <= 200 else 0
    bars, at = [], 0
    for state, stretch in itertools.groupby(worst):
        (colour, height), length = _LOOKS[state], len([*stretch])
        dashes = f' stroke-dasharray="{1 - gap:.3f} {gap:.3f}"' * bool(gap)
        line = f'd="M{at} {18 - height / 2}h{length}" stroke="{colour}" stroke-width="{height}"'
        bars.append(f"<path {line}{dashes}/>")
        at += length
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="18" viewBox="0 0 {at} 18" '
        f'preserveAspectRatio="none">{"".join(bars)}</svg>'
    )
    source = base64.b64encode(svg.encode()).decode()
    return f'<img alt="{escape(label)}" src="data:image/svg+xml;base64,{source}">'


def _marker(cells: list[Sequence[str]], chosen: Choice) -> str:
    keys = set(chosen.keys)
    marked = [number for number, cell in enumerate(cells) if not keys.isdisjoint(cell)]
    if not marked:
        return ""
    left, width = marked[0] / len(cells), (marked[-1] - marked[0] + 1) / len(cells)
    return f'<i style="left:{left:.2%};width:{width:.2%}"></i>'


def _rows(
    by_asset: Mapping[str, Mapping[str, str]], is_live: bool, chosen: Choice | None
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with the keys at its two ends."""
    for name, states in by_asset.items():
        for label, keys in _strips(name, list(states)).items():
            cells, counts = _cells(keys), Counter(map(states.__getitem__, keys))
            counted = " · ".join(f"{counts[s]:,} {s}" for s in MOST_URGENT_FIRST if s in counts)
            strip = _picture(cells, states, f"{label}: {counted}")
            if is_live:
                ends = json.dumps([[*dict.fromkeys((cell[0], cell[-1]))] for cell in cells])
                strip += _marker(cells, chosen) if chosen and chosen.asset == name else ""
                data = f'data-asset="{escape(name)}" data-cells="{escape(ends)}"'
                strip = f'<div class="rv-strip" {data}>{strip}</div>'
            row = f'<span class="rv-label">{escape(label)}</span> {strip} '
            first, last = (set(key.split("|")) for key in (keys[0], keys[-1]))
            axis = tuple("|".join(sorted(a - b or a)) for a, b in ((first, last), (last, first)))
            yield f'{row}<span class="rv-faint">{counted}</span>', axis


def grid_html(
    by_asset: Mapping[str, Mapping[str, str]],
    *,
    is_live: bool = False,
    chosen: Choice | None = None,
) -> str:
    rows, parts = list(itertools.islice(_rows(by_asset, is_live, chosen), _MOST_STRIPS + 1)), []
    for axis, alike in itertools.groupby(rows[:_MOST_STRIPS], key=lambda row: row[1]):
        ends = " ".join(f"<span>{escape(end)}</span>" for end in dict.fromkeys(axis))
        parts += [*(row for row, _ in alike), f'<div class="rv-axis">{ends}</div>']
    if len(rows) > _MOST_STRIPS:
        parts.append(
            f'<div class="rv-axis">{faint("Select fewer assets to see the others.")}</div>'
        )
    return f'<div class="rv-row rv-grid">{"".join(parts)}</div>' if rows else ""


def range_form(chosen: Choice | None, assets: Sequence[str]) -> str:
    asset, ends = (chosen.asset, chosen.ends) if chosen else (assets[0], ("", ""))
    options = "".join(f"<option{' selected' * (n == asset)}>{escape(n)}</option>" for n in assets)
    first, last = (
        f'<input data-do="range" aria-label="{end.title()} key" placeholder="{end}" '
        f'value="{escape(key)}">'
        for end, key in zip(("first", "last"), ends, strict=True)
    )
    run = button("Run range", "run_range", title="Run those that are missing, failed or stale")
    return (
        f'<div class="rv-range"><select data-do="range" aria-label="Asset">{options}</select>'
        f"from {first} to {last}{run}{button('Force range', 'force_range')}</div>"
    )
