"""Moves the files of values between the client's store and the cluster, a chunk at a time."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rivers.exceptions import StorageError
from rivers.executors.dask import node
from rivers.pickling.blobs import Blob

_CHUNK = 32 * 1024 * 1024


class Freight:
    """A value stays in Dask's memory for the run, so that its readers get it from a worker."""

    def __init__(self, client: Any, token: str, folder: str) -> None:
        self._client, self._token, self._folder = client, token, Path(folder)
        self._chunks: dict[str, list[Any]] = {}
        self._uploading = threading.Lock()

    def on_cluster(self, blobs: Iterable[Blob | None]) -> dict[str, list[Any]]:
        """What the cluster lacks, or has lost, is sent from the store."""
        files = {blob.file for blob in blobs if blob and blob.file}
        with self._uploading:
            for file in files:
                chunks = self._chunks.get(file)
                if chunks is None or any(chunk.status != "finished" for chunk in chunks):
                    self._chunks[file] = self._upload(file)
            return {file: self._chunks[file] for file in files}

    def _upload(self, file: str) -> list[Any]:
        try:
            with (self._folder / file).open("rb") as source:
                pieces = iter(lambda: source.read(_CHUNK), b"")
                return [self._client.scatter([piece], hash=False)[0] for piece in pieces]
        except FileNotFoundError:
            return []  # The step will say whose value is gone.

    def forget(self) -> None:
        self._chunks.clear()

    def bring_home(self, name: str, blob: Blob | None, worker: str) -> None:
        if blob is None or blob.file is None:
            return
        # Run anywhere else, it fails at once, where it would otherwise wait for a dead worker.
        place = {"workers": [worker], "allow_other_workers": True, "pure": False}
        chunks = [
            self._client.submit(
                node.read_chunk, self._token, worker, blob.file, at, _CHUNK, **place
            )
            for at in range(0, blob.size, _CHUNK)
        ]
        path = self._folder / blob.file
        try:
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                file.writelines(chunk.result() for chunk in chunks)
        except node.Lost:
            raise
        except OSError as error:
            raise StorageError(
                f"{name}: its value cannot be written to {self._folder} ({error}). "
                "Make room there and run it again. Its earlier value is untouched."
            ) from None
        self._chunks[blob.file] = chunks
