"""Lets a large value be written into the memory that cached the value which it replaces.

A virtual machine can take ten times as long over memory that it has not used lately. These are
only hints to the system, and no file changes. They go on a thread, since a disk may be slow.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

LARGE = 32 * 1024 * 1024


def release(path: Path) -> None:
    _hint(path, lambda file: os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED))


def make_releasable(path: Path) -> None:
    """Only what has reached the disk can be let go."""
    _hint(path, os.fsync)


def _hint(path: Path, give: Callable[[int], None]) -> None:
    def in_background(file: int) -> None:
        with suppress(OSError):
            give(file)
        os.close(file)

    if hasattr(os, "posix_fadvise"):
        # Opened here, where it is known not to be the step's own reading.
        with suppress(OSError):
            file = os.open(path, os.O_RDONLY)
            threading.Thread(None, in_background, "rivers-cache", (file,), daemon=True).start()
