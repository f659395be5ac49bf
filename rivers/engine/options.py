"""How one run is to be carried out."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rivers.definitions.executors import Executor
from rivers.engine.survey import Wish


@dataclass(frozen=True)
class RunOptions:
    executor: Executor
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())
    job: str | None = None
    tags: list[tuple[str, str]] = field(default_factory=list)
    stop_on_failure: bool = True
    resume: bool = False
    wish: Wish | None = None
    """With one, what is up to date does not run."""
    is_background: bool = False
    pool_limits: Mapping[str, int] = field(default_factory=dict)
    lease: Callable[[object], object] = lambda resource: resource
    """Wraps a resource or a handler that has to be set up wherever it is used."""
    secrets: frozenset[str] = frozenset()
