"""Captures output at the descriptors, where native code and other programs write it.

It goes to files, not pipes: a write never blocks, and what came before a crash can still be read.
"""

import codecs
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rivers.events import Stream

STREAMS: dict[int, Stream] = {1: "stdout", 2: "stderr"}
_CHUNK = 1 << 20
_diverting = threading.Lock()


class Printing(NamedTuple):
    stream: Stream
    text: str


class Spools:
    """A file for stdout and one for stderr, and how far each has been read."""

    def __init__(self) -> None:
        made = [tempfile.mkstemp(prefix=f"rivers-{stream}-") for stream in STREAMS.values()]
        self.paths = [path for _, path in made]
        self._files = [os.fdopen(descriptor, "r+b", buffering=0) for descriptor, _ in made]
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in made]
        self._read = [0, 0]
        self.lock = threading.RLock()

    def read(self, upto: list[int] | None = None) -> Iterator[Printing]:
        """Hold `lock` until the result has been passed on, or the order may be lost."""
        for index, (file, stream) in enumerate(zip(self._files, STREAMS.values(), strict=False)):
            end = upto[index] if upto else os.fstat(file.fileno()).st_size
            while (left := end - self._read[index]) > 0 and (chunk := file.read(min(left, _CHUNK))):
                self._read[index] += len(chunk)
                yield Printing(stream, self._decoders[index].decode(chunk))

    def empty(self) -> None:
        with self.lock:
            self._read = [0, 0]
            for file in self._files:
                file.truncate(file.seek(0))

    def close(self) -> None:
        with self.lock:
            while self._files:
                self._files.pop().close()
        remove(self.paths)


def remove(paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):
            Path(path).unlink()


def point_descriptors_at(paths: list[str]) -> None:
    for number, path in zip(STREAMS, paths, strict=True):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.dup2(descriptor, number)
        os.close(descriptor)


@contextmanager
def diverted(spools: Spools) -> Iterator[None]:
    """For a step in the calling process. The process has one set of descriptors to lend."""
    with ExitStack() as undo:
        if _diverting.acquire(blocking=False):
            undo.callback(_diverting.release)
            for number, name in STREAMS.items():
                real = undo.enter_context(open(os.dup(number), "w", buffering=1, errors="replace"))  # noqa: PTH123
                undo.callback(os.dup2, real.fileno(), number)
                # What this process itself prints meanwhile has to reach the real stream.
                routed = getattr(sys, name)
                if getattr(routed, "original", None) is getattr(sys, f"__{name}__"):
                    routed.original.flush()
                    undo.callback(setattr, routed, "original", routed.original)
                    routed.original = real
            point_descriptors_at(spools.paths)
        yield
