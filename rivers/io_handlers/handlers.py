"""The base of users' handlers, and the two that are built in."""

import abc
import functools
import os
import pickle
import re
from pathlib import Path
from typing import Any, ClassVar

from pydantic import PrivateAttr
from xxhash import xxh3_128_hexdigest

from rivers.definitions.resources import Settings
from rivers.exceptions import ConfigurationError, StorageError
from rivers.io_handlers.batches import gather, scatter
from rivers.io_handlers.contexts import InputContext, OutputContext
from rivers.metadata import MetadataValue
from rivers.partitions.keys import WHOLE, name_at
from rivers.pickling.data import dump_bytes

# obstore adds a few characters while it writes, and file systems allow 255.
_LONGEST_NAME = 249


class BaseIOHandler(Settings):
    """Fields are configuration, not live connections: the handler travels to workers."""

    stays_in_process: ClassVar[bool] = False

    @abc.abstractmethod
    def handle_output(self, context: OutputContext, obj: Any) -> None: ...

    @abc.abstractmethod
    def load_input(self, context: InputContext) -> Any: ...


class _ByKey(BaseIOHandler):
    """Keeps one object for each partition."""

    keeps_by_key: ClassVar[bool] = True

    @abc.abstractmethod
    def _put(self, context: OutputContext, key: str, obj: Any) -> None: ...

    @abc.abstractmethod
    def _get(self, name: str, key: str) -> Any: ...

    def handle_output(self, context: OutputContext, obj: Any) -> None:
        parts = scatter(context.partition, obj) if context.partition else {WHOLE: obj}
        for key, part in parts.items():
            self._put(context, key, part)

    def load_input(self, context: InputContext) -> Any:
        name, partition = context.asset_name, context.partition
        read = functools.partial(self._get, name)
        return gather(name, partition, read) if partition else read(WHOLE)


class InMemoryIOHandler(_ByKey):
    """Keeps the very objects, so they need not be picklable. Its steps run in process."""

    stays_in_process = True
    _values: dict[str, Any] = PrivateAttr(default_factory=dict)
    _identity: str = PrivateAttr(default_factory=lambda: os.urandom(8).hex())

    @property
    def identity(self) -> str:
        """Unlike an `id`, it never passes to a new, empty handler."""
        return self._identity

    def _put(self, context: OutputContext, key: str, obj: Any) -> None:
        self._values[name_at(context.asset_name, key)] = obj

    def _get(self, name: str, key: str) -> Any:
        if name_at(name, key) not in self._values:
            raise StorageError(
                f"{name_at(name, key)}: this InMemoryIOHandler holds no value for it. "
                "Materialize it in this process first."
            )
        return self._values[name_at(name, key)]


class PickleIOHandler(_ByKey):
    """`prefix/name.pkl` or `prefix/name/key.pkl`, in a local folder or on any obstore store."""

    store: Any
    prefix: str

    def __init__(self, store: Any, prefix: str = "") -> None:
        if isinstance(store, str) and "://" in store:
            raise ConfigurationError(
                "PickleIOHandler: a str is a local folder. For a URL, give "
                "obstore.store.from_url(...)."
            )
        if isinstance(store, str | os.PathLike):
            store = Path(store).expanduser().absolute()
        super().__init__(store=store, prefix=prefix)  # type: ignore[call-arg]

    @property
    def stays_in_process(self) -> bool:  # type: ignore[override]
        return type(self.store).__name__ == "MemoryStore"

    def _put(self, context: OutputContext, key: str, obj: Any) -> None:
        content, path = dump_bytes(obj), self._path(context.asset_name, key)
        self._open().put(path, content)
        if folder := self.local_folder:
            context.files.append(folder / path)  # obstore writes natively, unseen.
        size = MetadataValue.bytes(len(content))
        context.add_output_metadata({"path": MetadataValue.path(path), "size_bytes": size})

    def _get(self, name: str, key: str) -> Any:
        path = self._path(name, key)
        try:
            content = self._open().get(path).bytes()
        except FileNotFoundError:
            raise StorageError(
                f"{name_at(name, key)}: there is no {path} in its store. Materialize it first "
                "or, if it is external, put that file there."
            ) from None
        return pickle.loads(content)

    @property
    def local_folder(self) -> Path | None:
        if type(self.store).__name__ == "LocalStore":
            return Path(self.store.prefix or "/")
        return self.store if isinstance(self.store, Path) else None

    def _open(self) -> Any:
        from obstore.store import LocalStore

        return LocalStore(self.store, mkdir=True) if isinstance(self.store, Path) else self.store

    def _path(self, name: str, key: str) -> str:
        stem = file_name(name) + (key and f"/{file_name(key)}")
        return f"{self.prefix}/{stem}.pkl".lstrip("/")


def file_name(text: str) -> str:
    """One that is safe anywhere. Capitals are escaped too, because some file systems fold case."""
    name = re.sub(r"[^a-z0-9_-]", lambda match: f"={match[0].encode().hex()}", text)
    return (
        name if len(name) <= _LONGEST_NAME else f"{name[:150]}~{xxh3_128_hexdigest(name.encode())}"
    )
