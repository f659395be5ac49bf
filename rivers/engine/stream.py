"""Passes a run's events to history and to whoever is watching."""

import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from rivers.events import Displayed, Event, Partitioned, Printed, RunStart, StepNote
from rivers.history.recorder import Recorder
from rivers.history.records import RunFacts
from rivers.history.storage import Storage
from rivers.planning.plan import Plan, outline

Listener = Callable[[Event], None]
Watcher = Callable[[Storage], AbstractContextManager[Listener]]

MOST_PRINTED = 50_000_000
"""Characters kept for one step."""


def echo(event: Event) -> None:
    """What steps print shows up in a script just as if they had run in it."""
    if isinstance(event, Printed):
        print(
            event.text,
            end="",
            file=sys.stdout if event.stream == "stdout" else sys.stderr,
            flush=True,
        )
    elif isinstance(event, Displayed):
        print(event.preview["text"], flush=True)
    elif isinstance(event, StepNote):
        print(f"{event.step}: {event.text}", file=sys.stderr)


watchers: list[Watcher] = [lambda storage: nullcontext(echo)]
"""The last one watches each run. The notebook extension adds its live view here."""


def opening_events(asked: Plan, due: Plan, run: RunFacts, time: int) -> list[Event]:
    """The graph of the run, and the partitions that each of its steps is to run for."""
    steps = outline(asked.graph, asked.bases)
    instances: dict[str, dict[str, list[str]]] = {
        key: {} for key, step in asked.bases.items() if step.is_partitioned
    }
    for key, step in due.steps.items() if instances else ():
        if key != step.base:
            instances[step.base][key] = list(step.keys)
        else:
            instances.pop(key, None)  # An action on the whole asset.
    counts = Counter(step.base for step in asked.steps.values()) if instances else {}
    return [
        RunStart(run.id, steps, run.job, list(run.tags), run.action, time=time),
        *(
            Partitioned(key, own, counts.get(key, 0) - sum(map(len, own.values())))
            for key, own in instances.items()
        ),
    ]


class Stream:
    def __init__(self, recorder: Recorder, secrets: frozenset[str]) -> None:
        self._recorder = recorder
        self.listener: Listener | None = None
        longest_first = sorted(secrets, key=len, reverse=True)
        self._secrets = re.compile("|".join(map(re.escape, longest_first))) if secrets else None
        self._prints: dict[str, list[Printed]] = {}
        self._printed: Counter[str] = Counter()

    def emit(self, event: Event) -> None:
        step = getattr(event, "step", "")
        if isinstance(event, Printed):
            # A step's prints become one event, until it does anything else or the clock ticks.
            held = self._prints.get(step)
            if held and (held[0].stream, held[0].hook) != (event.stream, event.hook):
                self._send_prints(step)
            self._prints.setdefault(step, []).append(event)
            return
        if step in self._prints:
            self._send_prints(step)
        self._send(event)

    def flush(self) -> None:
        for step in list(self._prints):
            self._send_prints(step)
        self._recorder.flush()

    def _send_prints(self, step: str) -> None:
        held = self._prints.pop(step)
        room = MOST_PRINTED - self._printed[step]
        text = "".join(event.text for event in held)
        self._printed[step] += len(text)
        if len(text) > room >= 0:
            text = f"{text[:room]}\n[Output past {MOST_PRINTED:,} characters is dropped.]\n"
        if room >= 0:
            self._send(replace(held[0], text=text))

    def _send(self, event: Event) -> None:
        if self._secrets and not _TOLD.isdisjoint(vars(event)):
            told = {key: self.redact(value) for key, value in vars(event).items() if key in _TOLD}
            vars(event).update(told)  # Nobody else has seen it yet.
        self._recorder.add_event(event)
        if self.listener:
            try:
                self.listener(event)
            except Exception:  # A failing view never fails a run.
                self.listener = None
                traceback.print_exc()

    def redact(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._secrets.sub("***", value) if self._secrets else value
        if isinstance(value, dict):
            return {k: v if k in ("kind", "image") else self.redact(v) for k, v in value.items()}
        return type(value)(map(self.redact, value)) if isinstance(value, list | tuple) else value


_TOLD = {"text", "preview", "metadata", "failure", "error"}
"""The fields that hold what users' code said."""
