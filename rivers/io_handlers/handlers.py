"""The base of users' handlers, and the two that are built in."""

import abc
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any, ClassVar

from pydantic import PrivateAttr

from rivers.definitions.resources import Settings
from rivers.exceptions import ConfigurationError, StorageError
from rivers.io_handlers.contexts import InputContext, OutputContext
from rivers.metadata import MetadataValue
from rivers.pickling.data import dump_bytes


class BaseIOHandler(Settings):
    """Fields are configuration, not live connections: the handler travels to workers."""

    stays_in_process: ClassVar[bool] = False

    @abc.abstractmethod
    def handle_output(self, context: OutputContext, obj: Any) -> None: ...

    @abc.abstractmethod
    def load_input(self, context: InputContext) -> Any: ...


class InMemoryIOHandler(BaseIOHandler):
    """Keeps the very objects, so they need not be picklable. Its steps run in process."""

    stays_in_process = True
    _values: dict[str, Any] = PrivateAttr(default_factory=dict)
    _identity: str = PrivateAttr(default_factory=lambda: os.urandom(8).hex())

    @property
    def identity(self) -> str:
        """Unlike an `id`, it never passes to a new, empty handler."""
        return self._identity

    def handle_output(self, context: OutputContext, obj: Any) -> None:
        self._values[context.asset_name] = obj

    def load_input(self, context: InputContext) -> Any:
        if context.asset_name not in self._values:
            raise StorageError(
                f"{context.asset_name}: this InMemoryIOHandler holds no value for it. "
                "Materialize it in this process first."
            )
        return self._values[context.asset_name]


class PickleIOHandler(BaseIOHandler):
    """One file an asset, `prefix/name.pkl`, in a local folder or on any obstore store."""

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

    def handle_output(self, context: OutputContext, obj: Any) -> None:
        content, path = dump_bytes(obj), self._path(context.asset_name)
        self._open().put(path, content)
        if folder := self._folder():
            sys.audit("rivers.wrote", folder / path)  # obstore writes natively, unseen.
        size = MetadataValue.bytes(len(content))
        context.add_output_metadata({"path": MetadataValue.path(path), "size_bytes": size})

    def load_input(self, context: InputContext) -> Any:
        path = self._path(context.asset_name)
        try:
            content = self._open().get(path).bytes()
        except FileNotFoundError:
            raise StorageError(
                f"{context.asset_name}: there is no {path} in its store. Materialize it first or, "
                "if it is external, put that file there."
            ) from None
        return pickle.loads(content)

    def _folder(self) -> Path | None:
        if type(self.store).__name__ == "LocalStore":
            return Path(self.store.prefix or "/")
        return self.store if isinstance(self.store, Path) else None

    def _open(self) -> Any:
        from obstore.store import LocalStore

        return LocalStore(self.store, mkdir=True) if isinstance(self.store, Path) else self.store

    def _path(self, name: str) -> str:
        # Capitals are escaped too, because some file systems fold case.
        stem = re.sub(r"[^a-z0-9_-]", lambda match: f"={match[0].encode().hex()}", name)
        return f"{self.prefix}/{stem}.pkl".lstrip("/")
