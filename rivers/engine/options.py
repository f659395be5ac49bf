"""How one run is to be carried out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rivers.definitions.executors import Executor
from rivers.engine.legs import Backfilling
from rivers.engine.survey import Wish
from rivers.history.recorder import Beginning
from rivers.history.records import RunFacts
from rivers.partitions.strategies import BackfillStrategy


@dataclass(frozen=True)
class RunOptions:
    executor: Executor
    facts: RunFacts
    stop_on_failure: bool = True
    beginning: Beginning = "new"
    wish: Wish | None = None
    """With one, what is up to date does not run."""
    is_background: bool = False
    pool_limits: Mapping[str, int] = field(default_factory=dict)
    lease: Callable[[object], object] = lambda resource: resource
    """Wraps a resource or a handler that has to be set up wherever it is used."""
    secrets: frozenset[str] = frozenset()
    strategy: BackfillStrategy | None = None
    """With none, each asset's own."""
    backfill: Backfilling | None = None

    @property
    def run_id(self) -> str:
        return self.facts.id
