"""The state of an asset, and why it is in that state."""

import difflib
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

State = Literal["fresh", "snapshot", "stale", "missing", "failed"]
CURRENT: tuple[State, ...] = ("fresh", "snapshot")
WORST_FIRST: tuple[State, ...] = ("failed", "stale", "missing", "snapshot", "fresh")
OPEN_WINDOW = "its window"
"""Among a step's inputs for as long as its time window has not closed."""


@dataclass(frozen=True)
class Reason:
    subject: str

    def __str__(self) -> str:
        return self.subject


@dataclass(frozen=True)
class ValueChanged(Reason):
    """`old` and `new` are None for a value that is large or secret."""

    old: str | None = None
    new: str | None = None

    def __str__(self) -> str:
        name = self.subject if " " in self.subject else f"`{self.subject}`"
        return f"{name}: {self.old} → {self.new}" if self.old and self.new else f"{name} changed"


class LibraryChanged(ValueChanged):
    pass


@dataclass(frozen=True)
class CodeChanged(Reason):
    old: str | None = None
    new: str | None = None

    def __str__(self) -> str:
        return f"the code of `{self.subject}` changed"

    @property
    def diff(self) -> str:
        if not (self.old and self.new):
            return ""
        old, new = (textwrap.dedent(source).splitlines() for source in (self.old, self.new))
        lines = difflib.unified_diff(old, new, lineterm="")
        return "\n".join("…" if line.startswith("@@") else line for line in list(lines)[3:])


@dataclass(frozen=True)
class ReachChanged(Reason):
    is_new: bool

    def __str__(self) -> str:
        name = self.subject if " " in self.subject else f"`{self.subject}`"
        return f"{name} is {'new' if self.is_new else 'no longer reached'}"


class InputChanged(Reason):
    def __str__(self) -> str:
        if self.subject == OPEN_WINDOW:
            return "it was made before its window closed"
        return f"its input `{self.subject}` changed"


class UpstreamPending(Reason):
    def __str__(self) -> str:
        return f"its input `{self.subject}` has to run first"


@dataclass(frozen=True)
class FileChanged(Reason):
    role: str = "the file"

    def __str__(self) -> str:
        return f"{self.role} `{self.subject}` changed"


class VariableChanged(Reason):
    def __str__(self) -> str:
        if self.subject == "*":
            return "an environment variable was added or removed"
        return f"the environment variable `{self.subject}` changed"


class ValueLost(Reason):
    def __str__(self) -> str:
        return f"the stored value of `{self.subject}` is gone or damaged"


class Expired(Reason):
    def __str__(self) -> str:
        return f"it is older than cache={self.subject!r}"


@dataclass(frozen=True)
class InPartitions(Reason):
    """`subject` is the first of `count` keys that are in the same state."""

    count: int
    state: State
    reason: Reason

    def __str__(self) -> str:
        others = f" and {self.count - 1:,} more" * (self.count > 1)
        is_plain = type(self.reason) is Reason and self.state == "missing"
        return f"{self.state} for `{self.subject}`{others}" + f": {self.reason}" * (not is_plain)


class Unchecked(Reason):
    """Why a result is a snapshot."""


class Failed(Reason):
    """The error of the last attempt, or of a definition that cannot run."""


@dataclass(frozen=True)
class Status:
    state: State
    reasons: tuple[Reason, ...] = ()
    run_id: str | None = None
    """The run that made the current result, if there is one."""
    as_of: int | None = None
    """When the oldest snapshot behind that result was taken, in nanoseconds."""
    partitions: Mapping[str, State] | None = field(default=None, repr=False, hash=False)
    """For a partitioned asset, the state of each key. `state` is then the worst of them."""

    @property
    def is_broken(self) -> bool:
        """Whether its definition cannot run. Its state is then `missing`."""
        return self.state == "missing" and any(type(reason) is Failed for reason in self.reasons)

    @property
    def is_current(self) -> bool:
        return self.state in CURRENT
