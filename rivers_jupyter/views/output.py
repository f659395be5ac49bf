"""What a step has printed and displayed, in order, kept to a bounded tail."""

import re
from collections import deque
from dataclasses import dataclass, field

from rivers.events import Displayed, Printed, Stream

_MOST_LINES, _LONGEST_LINE, _MOST_BLOCKS = 200, 1000, 40
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass
class TextBlock:
    stream: Stream
    hook: str | None
    lines: deque[str] = field(default_factory=lambda: deque([""], _MOST_LINES))
    """The last is the line that is still being written."""
    count: int = 1

    def add(self, text: str) -> None:
        lines = (self.lines.pop() + _ESCAPES.sub("", text)).split("\n")
        self.count += len(lines) - 1
        for line in lines[-_MOST_LINES:]:
            # A progress bar returns to the start of its line and draws over it.
            drawn = line.rstrip("\r")
            self.lines.append(drawn.rpartition("\r")[2][:_LONGEST_LINE] + line[len(drawn) :][:1])

    @property
    def tail(self) -> list[str]:
        lines = [line.removesuffix("\r") for line in self.lines]
        return lines if lines[-1] else lines[:-1]

    @property
    def dropped(self) -> int:
        return self.count - len(self.lines)


class Output:
    def __init__(self) -> None:
        self.blocks: deque[TextBlock | Displayed] = deque(maxlen=_MOST_BLOCKS)
        self.dropped = 0

    def add(self, event: Printed | Displayed) -> None:
        last = self.blocks[-1] if self.blocks else None
        if isinstance(event, Displayed):
            self._append(event)
            return
        if not (
            isinstance(last, TextBlock) and (last.stream, last.hook) == (event.stream, event.hook)
        ):
            self._append(last := TextBlock(event.stream, event.hook))
        last.add(event.text)

    def _append(self, block: TextBlock | Displayed) -> None:
        self.dropped += len(self.blocks) == _MOST_BLOCKS
        self.blocks.append(block)
