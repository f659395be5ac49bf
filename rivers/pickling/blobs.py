"""The format of a stored pickle, in a file or, when it is small, in memory.

Version 1, little-endian: `RIVERS`, the version (2 bytes), the number of segments (4), their sizes
(8 each), and the segments. The first is the pickle. The others are its out-of-band buffers, each
at a multiple of 64, so that arrays can be mapped and not copied.
"""

import mmap
import os
import pickle
import struct
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import xxhash

VERSION = 1
INLINE_LIMIT = 16 * 1024
# A map holds a descriptor for as long as its value lives, so only large files get one.
_MAP_FROM = 8 * 1024 * 1024
_HEADER = struct.Struct("<6sHI")
_MAGIC = b"RIVERS"


class Blob(NamedTuple):
    size: int
    inline: bytes | None = None
    file: str | None = None
    """A path inside the folder that it was written to."""

    @property
    def digest(self) -> str:
        """The hash of the file's content, if its name has one after a hyphen."""
        return (self.file or "").partition("-")[2]


def write_blob(segments: Sequence[bytes | memoryview], folder: str, subfolder: str = "") -> Blob:
    sizes = [len(segment) for segment in segments]
    head = _HEADER.pack(_MAGIC, VERSION, len(sizes)) + struct.pack(f"<{len(sizes)}Q", *sizes)
    pieces, size = [head, segments[0]], len(head) + sizes[0]
    for buffer in segments[1:]:
        pieces += [bytes(-size % 64), buffer]
        size += -size % 64 + len(buffer)
    if size <= INLINE_LIMIT:
        return Blob(size, inline=b"".join(pieces))
    # The name is new, and nothing refers to it until this returns, so no reader sees a part.
    hasher = xxhash.xxh3_128()
    for piece in pieces:
        hasher.update(piece)
    name = PurePosixPath(subfolder, f"{os.urandom(12).hex()}-{hasher.hexdigest()}")
    path = Path(folder, name)
    path.parent.mkdir(exist_ok=True)
    try:
        with path.open("xb") as file:
            file.writelines(pieces)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return Blob(size, file=str(name))


def read_blob(blob: Blob, folder: str) -> Any:
    """Every call gives a copy of its own."""
    content: bytearray | mmap.mmap
    if blob.file is None:
        content = bytearray(blob.inline or b"")
    else:
        with Path(folder, blob.file).open("rb") as file:
            if os.fstat(file.fileno()).st_size != blob.size:
                raise ValueError("its file is not the size that was written")
            if blob.size < _MAP_FROM:
                content = bytearray(blob.size)
                file.readinto(content)
            else:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    magic, version, count = _HEADER.unpack_from(content)
    if magic != _MAGIC or version > VERSION:
        raise ValueError("it is not in a format that this version of rivers reads")
    view, at = memoryview(content), _HEADER.size + 8 * count
    segments: list[memoryview] = []
    for size in struct.unpack_from(f"<{count}Q", content, _HEADER.size):
        at += -at % 64 if segments else 0
        segments.append(view[at : at + size])
        at += size
    return pickle.loads(segments[0], buffers=segments[1:])
