"""What runs inside a Dask worker. It holds no code of the user's, and passes on only bytes."""

import multiprocessing
import os
import pickle
import shutil
import socket
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rivers.executors.pool import POOL
from rivers.executors.protocol import Assignment, Finished
from rivers.executors.surroundings import Surroundings
from rivers.executors.worker import Died, Worker
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.probes import THREAD_VARIABLES
from rivers.steps.messages import Outcome


class Lost(Exception):
    """The Dask worker that had a step, or a value, is gone."""


class Briefing(NamedTuple):
    """The same for all the steps of a run."""

    token: str
    surroundings: Surroundings
    """With only the variables that the steps name, unless all workers are on this machine."""
    machine: tuple[str, str] | None
    """None if they are not."""
    seeing: frozenset[str]
    """The workers that have the client's working directory."""
    module_files: Mapping[str, str]
    module_sources: Mapping[str, tuple[str, bytes]]
    """By module, for the other workers: its path under a folder of `sys.path`, and its text."""


class News(NamedTuple):
    worker: str
    label: str
    attempt: str
    age: int
    """The nanoseconds since the step began. The two machines' clocks need not agree."""
    messages: list[object]


class _Session:
    def __init__(self, token: str, worker: Worker, address: str, label: str) -> None:
        self.token, self.worker, self.address, self._label = token, worker, address, label
        self._attempt, self._began = os.urandom(8).hex(), time.monotonic_ns()
        self._messages: list[object] = []
        self._lock = threading.Lock()
        self.ended = threading.Event()
        self.ending: object = None

    def hear(self, _: Worker, message: object) -> None:
        if isinstance(message, Finished | Died):
            self.ending = message
            self.ended.set()
        else:
            with self._lock:
                self._messages.append(message)

    def news(self) -> News:
        with self._lock:
            messages, self._messages = self._messages, []
        age = time.monotonic_ns() - self._began
        return News(self.address, self._label, self._attempt, age, messages)


_sessions: dict[str, _Session] = {}
_canceled: set[str] = set()


def this_machine() -> tuple[str, str]:
    return socket.gethostname(), os.path.realpath(sys.executable)


def _folder(dask_worker: Any, token: str) -> Path:
    return Path(dask_worker.local_directory, "rivers", token)


def _write(path: Path, chunks: Sequence[bytes]) -> None:
    if chunks and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(os.urandom(8).hex())
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)


def _settle(briefing: Briefing, dask_worker: Any) -> tuple[Surroundings, Mapping[str, str]]:
    """The client's surroundings, as far as they make sense here, and the files of its modules."""
    theirs, files = briefing.surroundings, briefing.module_files
    is_seeing = dask_worker.address in briefing.seeing
    if is_seeing and briefing.machine == this_machine():
        return theirs, files
    path, directory = [*sys.path, *theirs.path], theirs.directory
    if not is_seeing:
        home = _folder(dask_worker, hash_of(sorted(briefing.module_sources.items())))
        for place, source in briefing.module_sources.values():
            _write(home / place, [source])
        files = {name: str(home / place) for name, (place, _) in briefing.module_sources.items()}
        path, directory = [str(home), *sys.path], str(Path.cwd())
    environment = dict.fromkeys(THREAD_VARIABLES, "1") | dict(os.environ) | theirs.environment
    return theirs._replace(directory=directory, path=path, environment=environment), files


def _refuse_a_second_start(ticket: str) -> None:
    """Dask gives a dead worker's task to another, which would repeat what it had done so far."""
    from distributed import Event

    begun = Event(ticket)
    if begun.is_set():
        raise Lost
    begun.set()


def run(
    briefed: bytes, assigned: bytes, files: Mapping[str, Sequence[bytes]], ticket: str, once: bool
) -> bytes:
    from distributed import get_worker

    dask_worker = get_worker()
    briefing: Briefing = pickle.loads(briefed)
    assignment: Assignment = pickle.loads(assigned)
    if once:
        _refuse_a_second_start(ticket)
    folder, request = _folder(dask_worker, briefing.token), assignment.request
    folder.mkdir(parents=True, exist_ok=True)
    for file, chunks in files.items():
        _write(folder / file, chunks)
    surroundings, module_files = _settle(briefing, dask_worker)
    # A nanny's worker is a daemon, which may have no children. Ours exit when it does.
    vars(multiprocessing.current_process())["_config"]["daemon"] = False
    worker = POOL.take(module_files)
    session = _Session(briefing.token, worker, dask_worker.address, str(dask_worker.name))
    worker.listener, _sessions[ticket] = session.hear, session
    worker.send(surroundings)
    store = request.store._replace(folder=str(folder))
    worker.send(assignment._replace(request=request._replace(store=store)))
    while not session.ended.wait(0.05):
        worker.forward_prints()
        if briefing.token in _canceled or not worker.is_alive:
            worker.kill()
            session.ended.wait(1)
            break
    if _sessions.get(ticket) is session:
        del _sessions[ticket]
    ending = session.ending or Died(None)
    if isinstance(ending, Finished):
        POOL.give_back([worker])
        if dask_worker.address not in briefing.seeing:
            ending = _as_snapshot(ending)
    news = session.news()
    return pickle.dumps(news._replace(messages=[*news.messages, ending]))


def _as_snapshot(finished: Finished) -> Finished:
    """The client cannot look at this machine's files again."""
    outcome = finished.outcome
    if not isinstance(outcome, Outcome) or outcome.evidence is None:
        return finished
    evidence = outcome.evidence
    kept = [probe for probe in evidence.probes if probe.kind in ("variable", "generator")]
    if len(kept) < len(evidence.probes):
        unchecked = [*evidence.unchecked, "it uses files on a Dask worker"]
        evidence = evidence._replace(probes=kept, unchecked=unchecked)
    return finished._replace(outcome=outcome._replace(evidence=evidence))


def read_chunk(token: str, holder: str, file: str, at: int, size: int) -> bytes:
    from distributed import get_client, get_worker

    if get_worker().address != holder:
        # Dask also moves a task off a worker that is only busy.
        arguments = token, file, at, size
        with suppress(OSError, KeyError):
            client = get_client()
            if holder in client.nthreads():
                return bytes(client.run(_read, *arguments, workers=[holder])[holder])
        raise Lost
    return _read(token, file, at, size, get_worker())


def _read(token: str, file: str, at: int, size: int, dask_worker: Any) -> bytes:
    with (_folder(dask_worker, token) / file).open("rb") as source:
        source.seek(at)
        return source.read(size)


def poll(token: str, dask_worker: Any) -> bytes:
    own = (
        (ticket, session.news())
        for ticket, session in list(_sessions.items())
        if (session.token, session.address) == (token, dask_worker.address)
    )
    return pickle.dumps(dict(own))


def answer(ticket: str, parcel: bytes, files: Mapping[str, bytes], dask_worker: Any) -> None:
    if session := _sessions.get(ticket):
        for file, content in files.items():
            _write(_folder(dask_worker, session.token) / file, [content])
        session.worker.send_bytes(parcel)


def cancel(token: str) -> None:
    _canceled.add(token)


def clean_up(token: str, dask_worker: Any) -> None:
    shutil.rmtree(_folder(dask_worker, token), ignore_errors=True)


def release(tokens: list[str]) -> None:
    POOL.release_here(tokens)


async def declare(name: str, kind: str, dask_worker: Any) -> None:
    from distributed.system import MEMORY_LIMIT

    memory = dask_worker.memory_manager.memory_limit or MEMORY_LIMIT
    await dask_worker.set_resources(
        **{name: dask_worker.state.nthreads if kind == "cpu" else memory}
    )
