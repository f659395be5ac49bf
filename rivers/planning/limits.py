"""Hands out limited things, such as worker slots and pools, to the steps that wait for them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

Needs = tuple[tuple[str, int], ...]


@dataclass
class _Line:
    """The waiting steps that need the same things, first come first served."""

    needs: Needs
    keys: deque[str] = field(default_factory=deque)
    untold: list[str] = field(default_factory=list)
    blocker: str | None = None


class Limits:
    """A line is parked on one thing that it lacks, and is tried again only when that is freed.

    So the cost of a release does not grow with the number of waiting steps.
    """

    def __init__(self, limits: Mapping[str, int]) -> None:
        self._free = dict(limits)
        self._lines: dict[Needs, _Line] = {}
        self._to_try: deque[_Line] = deque()
        self._parked: defaultdict[str, deque[_Line]] = defaultdict(deque)
        self._freed: dict[str, None] = {}
        self._closed: set[str] = set()
        self._blocked: list[tuple[str, str]] = []

    def wait(self, key: str, needs: Needs, *, first: bool = False) -> None:
        line = self._lines.get(needs)
        if line is None:
            line = self._lines[needs] = _Line(needs)
            self._to_try.append(line)
        (line.keys.appendleft if first else line.keys.append)(key)
        if not first:
            line.untold.append(key)
            self._tell(line)

    def release(self, needs: Needs) -> None:
        for name, amount in needs:
            self._free[name] += amount
            self._freed[name] = None

    def close(self, name: str) -> None:
        """Grant no more of this until `reopen`."""
        self._closed.add(name)

    def reopen(self) -> None:
        self._freed.update(dict.fromkeys(self._closed))
        self._closed.clear()

    def grant(self) -> Iterator[str]:
        """Each step that now has all it needs."""
        while self._freed:
            name, _ = self._freed.popitem()
            parked = self._parked[name]
            for _ in range(len(parked)):
                if not self._free[name] or name in self._closed:
                    break
                yield from self._serve(parked.popleft())
        while self._to_try:
            yield from self._serve(self._to_try.popleft())

    def newly_blocked(self) -> list[tuple[str, str]]:
        """Steps with what holds them back. A step's last need, its executor, goes unreported."""
        blocked, self._blocked = self._blocked, []
        return blocked

    def _serve(self, line: _Line) -> Iterator[str]:
        while line.keys:
            for name, amount in line.needs:
                if self._free[name] < amount or name in self._closed:
                    line.blocker = name
                    self._parked[name].append(line)
                    self._tell(line)
                    return
            for name, amount in line.needs:
                self._free[name] -= amount
            yield line.keys.popleft()
        del self._lines[line.needs]

    def _tell(self, line: _Line) -> None:
        if line.blocker and line.blocker != line.needs[-1][0]:
            self._blocked += [(key, line.blocker) for key in line.untold]
            line.untold.clear()
