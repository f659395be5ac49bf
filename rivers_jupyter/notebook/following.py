"""Lets assets follow a base class or a hook that was redefined, without their own cells."""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from rivers import Asset, Hook, PartitionsDefinition
from rivers.definitions.assets import asset_for
from rivers.definitions.class_form import user_classes
from rivers.definitions.record import name_of
from rivers.exceptions import AssetDefinitionError


class Follower:
    def __init__(self) -> None:
        self._variables: weakref.WeakKeyDictionary[Hook, str] = weakref.WeakKeyDictionary()
        self._before: dict[str, Any] = {}
        self._live: dict[str, Any] = {}
        self.followers: defaultdict[str, list[str]] = defaultdict(list)
        """By the variable that was just redefined: the assets that now use the new definition."""
        self.holders: dict[str, list[str]] = {}
        """By the variable that was just rebound: the assets that keep its earlier value."""

    def begin(self, live: Mapping[str, Any]) -> None:
        self._before, self._live = self._live, dict(live)
        self.followers.clear()
        self.holders.clear()
        self._variables.update((v, name) for name, v in live.items() if isinstance(v, Hook))

    def rebase(self, classes: Iterable[type]) -> dict[type, AssetDefinitionError]:
        """Gives the classes that Python will not let change their bases."""
        classes, stuck = list(classes), {}
        for cls in classes:
            for old in user_classes(cls)[1:]:
                if self._successor(old, cls) is not old:
                    self.followers[old.__name__].append(name_of(cls) or cls.__name__)
        for cls in classes:
            try:
                self._rebase(cls)
            except TypeError as error:
                stuck[cls] = AssetDefinitionError(
                    f"{cls.__name__}: it cannot follow its redefined base ({error}). "
                    "Run its own cell again."
                )
        return stuck

    def _rebase(self, cls: type) -> None:
        bases = tuple(self._successor(base, cls) for base in cls.__bases__)
        for base in bases:
            if base.__module__ == "__main__":
                self._rebase(base)
        if bases != cls.__bases__:
            cls.__bases__ = bases

    def _successor(self, base: type, heir: type) -> type:
        new = self._live.get(base.__name__)
        is_successor = (
            isinstance(new, type)
            and (new.__module__, new.__qualname__) == (base.__module__, base.__qualname__)
            # `class A(A)` extends the earlier A, and does not replace it.
            and base not in new.__mro__
            and heir not in new.__mro__
        )
        return new if is_successor and new else base

    def with_current_hooks(self, asset: Asset) -> Asset:
        definition, hooks = asset.definition, []
        for hook in definition.hooks:
            variable = self._variables.get(hook, "")
            new = self._live.get(variable)
            hooks.append(new if isinstance(new, Hook) and new.func else hook)
            if hooks[-1] is not hook and self._before.get(variable) is not new:
                self.followers[variable].append(definition.name)
        if hooks == list(definition.hooks):
            return asset
        return asset_for(replace(definition, hooks=tuple(hooks)))

    def note_holders(self, assets: Iterable[Asset]) -> None:
        outputs = [output for asset in assets for output in asset.definition.outputs]
        for name, old in self._before.items():
            new, keeping = self._live.get(name, old), []
            if isinstance(old, PartitionsDefinition) and new != old:
                keeping = [output.name for output in outputs if output.partitions_def == old]
            elif new is not old and hasattr(type(old), "handle_output"):
                keeping = [output.name for output in outputs if output.io_handler is old]
            if keeping:
                self.holders[name] = keeping
