"""One tick of a schedule or a sensor, on a thread of its own, so that it can hold nothing up."""

import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from rivers.automation.launches import launch_for, order_for
from rivers.definitions.triggers import Schedule, Sensor, Trigger
from rivers.events import Printed
from rivers.fingerprints.secrets import blanked, secrets_in
from rivers.history.agenda import Agenda, Launch, Position, TickRecord
from rivers.repository.repository import CodeRepository
from rivers.steps.capture import routed_logs, routed_streams
from rivers.steps.failures import error_message, user_frames
from rivers.steps.scope import THREAD_PREFIX, Scope

_LONGEST_LOG = 4000


class Result(NamedTuple):
    message: str = ""
    launches: Sequence[Launch] = ()
    cursor: str | None = None


def is_on(trigger: Trigger, position: Position) -> bool:
    return trigger.default_status.name == "Running" if position.is_on is None else position.is_on


def next_time(trigger: Trigger, position: Position, now: float) -> float | None:
    if isinstance(trigger, Schedule):
        return trigger.cron.following(position.last_time or now)
    assert isinstance(trigger, Sensor)
    return position.last_time + trigger.seconds if position.last_time else now


def ask(repo: CodeRepository, trigger: Trigger, position: Position, at: float) -> Result:
    if isinstance(trigger, Schedule):
        asked = repo.evaluate_schedule(trigger.name, datetime.fromtimestamp(at, trigger.cron.zone))
    else:
        last = datetime.fromtimestamp(position.last_time, UTC) if position.last_time else None
        asked = repo.evaluate_sensor(trigger.name, position.cursor, last)
    # A spent key may be for a partition that has gone since, so it is not even checked.
    agenda, requests = Agenda(repo.storage.store), asked.run_requests or ()
    new = [each for each in requests if not agenda.has_launched(trigger.name, each.run_key)]
    launches = (launch_for(repo, order_for(repo, trigger, each), each.run_key) for each in new)
    message = "Its run keys have been launched before." if requests and not new else ""
    message = getattr(asked.skip_reason, "message", message)
    return Result(message, [*filter(None, launches)], asked.cursor)


def explained(error: BaseException) -> str:
    place = "".join(f" ({f['place']}, line {f['line']})" for f in user_frames(error)[-1:])
    return error_message(error) + place


class Ticking:
    def __init__(
        self,
        name: str,
        at: float,
        began: float,
        repo: CodeRepository,
        work: Callable[[], Result],
        wake: threading.Event,
    ) -> None:
        self.name, self.at, self.began = name, at, began
        self.is_given_up = False
        self.ended = threading.Event()
        self.result: Result | None = None
        self._problem = "It has not returned, and is not tried again until it does."
        self._printed: list[object] = []
        self._resources = list(repo.resources.values())

        def carry_out() -> None:
            try:
                with routed_streams, routed_logs, Scope(name, self._printed.append):
                    self.result = work()
            except BaseException as error:
                self._problem = explained(error)
            self.ended.set()
            wake.set()

        threading.Thread(target=carry_out, name=f"{THREAD_PREFIX}tick", daemon=True).start()

    def record(self) -> TickRecord:
        result, secrets = self.result, secrets_in(self._resources)
        printed = "".join(event.text for event in list(self._printed) if isinstance(event, Printed))
        message, logs = (
            blanked(text, secrets)[-_LONGEST_LOG:].encode(errors="replace").decode()
            for text in (result.message if result else self._problem, printed)
        )
        status = "Failed" if result is None else "Success" if result.launches else "Skipped"
        return TickRecord(self.name, round(self.at * 1e9), status, message, [], logs)  # type: ignore[arg-type]
