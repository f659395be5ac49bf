"""The built-in store: one folder of files that are written once, shared by all processes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rivers.exceptions import StorageError
from rivers.io_handlers import page_cache
from rivers.pickling.blobs import Blob, read_blob, write_blob
from rivers.pickling.data import dump_segments


class ValueStore(NamedTuple):
    folder: str
    subfolder: str = ""
    """Each run writes to its own, which makes the leavings of a killed run easy to find."""
    outgoing: Mapping[str, str] = {}
    """By name: the files of large values that are about to be superseded."""

    def write(self, name: str, value: object) -> Blob:
        if name in self.outgoing:
            page_cache.release(Path(self.folder, self.outgoing[name]))
        try:
            segments = dump_segments(value)
        except Exception as error:
            raise StorageError(
                f"{name}: its value cannot be pickled ({error}). Return plain data, "
                "or keep the object with io_handler=rs.InMemoryIOHandler()."
            ) from None
        try:
            blob = write_blob(segments, self.folder, self.subfolder)
        except OSError as error:
            raise StorageError(
                f"{name}: its value cannot be written to {self.folder} ({error.strerror}). "
                "Make room there and run it again. Its earlier value is untouched."
            ) from None
        if name in self.outgoing and blob.file:
            page_cache.make_releasable(Path(self.folder, blob.file))
        return blob

    def read(self, name: str, blob: Blob) -> Any:
        try:
            return read_blob(blob, self.folder)
        except MemoryError:
            raise
        except Exception as error:
            raise StorageError(
                f"{name}: its stored value cannot be loaded ({error}). Run {name} again."
            ) from error
