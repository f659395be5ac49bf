"""The calling process's side: a thread for each step on the cluster, and one that asks for news."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rivers.definitions.retries import FailureReason
from rivers.events import Event, Printed, StepNote, StepStart
from rivers.exceptions import ExecutionError, StorageError
from rivers.executors.base import Packed
from rivers.executors.dask import node
from rivers.executors.dask.briefing import briefing_for
from rivers.executors.dask.cluster import Cluster
from rivers.executors.dask.freight import Freight
from rivers.executors.hosting import Globals, assignment_for, death, log_here, outcome_of
from rivers.executors.protocol import Fetch, Finished, Logged
from rivers.executors.spool import Printing
from rivers.executors.worker import Died
from rivers.pickling.blobs import Blob
from rivers.pickling.weighing import Scales
from rivers.steps.failures import error_text, failed
from rivers.steps.messages import Outcome, Product, Report, Request, Unloadable, Work
from rivers.steps.scope import THREAD_PREFIX

_POLL_SECONDS, _MOST_SENDINGS = 0.1, 3


@dataclass
class _Flight:
    request: Request
    future: Any = None
    attempts: set[str] = field(default_factory=set)
    fault: Exception | None = None


def _only_computes(work: Work) -> bool:
    """As far as can be told beforehand. Such a step can be started again without asking."""
    has_handler = any(output.io_handler is not None for output in work.outputs)
    reaches_out = work.foresight.unchecked or work.foresight.may_start_programs
    return not (has_handler or reaches_out or work.action or work.role == "multi")


def _blobs_in(request: Request) -> Iterator[Blob | None]:
    for given in request.inputs.values():
        several = given.values() if isinstance(given, dict) else given
        yield from (stored.blob for stored in ([given] if isinstance(given, tuple) else several))  # type: ignore[union-attr]


class DaskLane:
    def __init__(
        self, cluster: Cluster, named: Collection[str], scales: Scales, report: Report
    ) -> None:
        self.capacity: int = sum(worker["nthreads"] for worker in cluster.workers.values())
        self._client, self._token, self._report = cluster.client, os.urandom(8).hex(), report
        self._briefing = pickle.dumps(briefing_for(cluster, self._token, named))
        self._globals, self._folder = Globals(scales), Path(scales.folder)
        self._freight = Freight(self._client, self._token, scales.folder)
        self._flights: dict[str, _Flight] = {}
        self._listening = threading.Lock()
        """Held from asking for news to passing it on, which keeps each step's messages in order."""
        self._is_canceled, self._is_closed = False, threading.Event()
        self._listener = threading.Thread(
            target=self._listen, name=f"{THREAD_PREFIX}dask", daemon=True
        )

    def submit(self, packed: Packed, request: Request) -> None:
        if self._listener.ident is None:
            self._listener.start()
        name = f"{THREAD_PREFIX}dask-step"
        threading.Thread(None, self._see_through, name, (packed, request), daemon=True).start()

    def _see_through(self, packed: Packed, request: Request) -> None:
        key, outcome = request.key, None
        for _ in range(_MOST_SENDINGS):
            flight, ticket = _Flight(request), f"{request.key}-{os.urandom(16).hex()}"
            try:
                outcome = self._send(packed, flight, ticket)
            except StorageError as error:
                outcome = failed(key, error)
            except (Exception, CancelledError) as error:
                is_lost = isinstance(error, node.Lost) or type(error).__name__ == "KilledWorker"
                cause = (
                    "its Dask worker was lost" if is_lost else f"Dask failed ({error_text(error)})"
                )
                refusal = ExecutionError(
                    f"{key}: {cause}. Run it again, or give it a retry on rs.RetryOn.TRANSIENT."
                )
                outcome = failed(key, refusal, FailureReason.INFRASTRUCTURE)
                may_repeat = _only_computes(packed.work) or not self._has_begun(flight, ticket)
                if may_repeat and not self._is_canceled and self._client.status == "running":
                    continue
            finally:
                self._flights.pop(ticket, None)
            break
        assert outcome is not None
        is_cut_short = self._is_canceled and isinstance(outcome, Outcome) and outcome.failure
        self._report(Outcome(key, canceled=True) if is_cut_short else outcome)

    def _has_begun(self, flight: _Flight, ticket: str) -> bool:
        from distributed import Event as Flag

        with suppress(Exception):
            return bool(flight.attempts or Flag(ticket, self._client).is_set())
        return True

    def _send(self, packed: Packed, flight: _Flight, ticket: str) -> Outcome | Unloadable:
        from distributed import Event as Flag

        assert packed.parcel is not None
        if self._is_canceled:
            raise CancelledError
        files = self._freight.on_cluster((*_blobs_in(flight.request), *packed.parcel.blobs))
        assigned = pickle.dumps(assignment_for(packed, flight.request))
        once = not _only_computes(packed.work)
        self._flights[ticket] = flight
        flight.future = self._client.submit(
            node.run,
            self._briefing,
            assigned,
            files,
            ticket,
            once,
            key=ticket,
            resources=packed.resources or None,
        )
        try:
            news: node.News = pickle.loads(flight.future.result())
        finally:
            flight.future.release()  # Dask would run it again if its result were lost.
        *messages, ending = news.messages
        with self._listening:
            self._pass_on(flight, ticket, news._replace(messages=messages))
        if once:
            Flag(ticket, self._client).clear()
        if flight.fault:
            raise flight.fault
        if isinstance(ending, Died):
            return death(flight.request.key, ending.exit_code)
        assert isinstance(ending, Finished)
        outcome = outcome_of(ending)
        if isinstance(outcome, Outcome):
            outcome = outcome._replace(
                products=tuple(self._kept(p, news) for p in outcome.products)
            )
        return outcome

    def _kept(self, product: Product, news: node.News) -> Product:
        self._freight.bring_home(product.stored.name, product.stored.blob, news.worker)
        return product._replace(event=product.event and replace(product.event, time=time.time_ns()))

    def _pass_on(self, flight: _Flight, ticket: str, news: node.News) -> None:
        key = flight.request.key
        if news.attempt not in flight.attempts:
            if flight.attempts:
                self._report(StepNote(key, "Started again, since its Dask worker was lost."))
            flight.attempts.add(news.attempt)
            place, began = f"worker {news.label.removeprefix('tcp://')}", time.time_ns() - news.age
            self._report(StepStart(key, flight.request.attempt, place, time=began))
        for message in news.messages:
            match message:
                case Printing(stream, text):
                    self._report(Printed(key, stream, text))
                case Logged(fields):
                    log_here(logging.makeLogRecord(fields))
                case Fetch():
                    parcel = self._globals[message]
                    files = {
                        b.file: (self._folder / b.file).read_bytes() for b in parcel.blobs if b.file
                    }
                    self._client.run(
                        node.answer, ticket, parcel.content, files, workers=[news.worker]
                    )
                case Product():
                    self._report(self._kept(message, news))
                case Event():
                    self._report(replace(message, time=time.time_ns()))

    def _listen(self) -> None:
        while not self._is_closed.wait(_POLL_SECONDS):
            # Each step's own thread reports a fault.
            with suppress(Exception, CancelledError), self._listening:
                if self._is_canceled:
                    self._stop_all()
                elif self._flights:
                    self._hear(self._client.run(node.poll, self._token, on_error="ignore").values())

    def _hear(self, answers: Collection[bytes]) -> None:
        for ticket, news in (entry for answer in answers for entry in pickle.loads(answer).items()):
            if flight := self._flights.get(ticket):
                try:
                    self._pass_on(flight, ticket, news)
                except Exception as error:
                    flight.fault = error

    def _stop_all(self) -> None:
        try:
            self._client.run(node.cancel, self._token, on_error="ignore")
        finally:
            for flight in list(self._flights.values()):
                if flight.future is not None:
                    flight.future.cancel()

    def poll(self) -> None:
        pass

    def cancel(self) -> None:
        self._is_canceled = True

    def close(self) -> None:
        self._is_closed.set()
        with suppress(Exception, CancelledError):
            if self._flights:
                self._stop_all()
            if self._listener.ident and self._client.status == "running":
                self._client.run(node.clean_up, self._token, on_error="ignore")
        self._freight.forget()
