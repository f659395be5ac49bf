"""Notes what one step touches outside the process, and turns the notes into evidence."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from rivers.fingerprints.probes import ABSENT, Evidence, Probe, ProbeKind, matches, probe
from rivers.fingerprints.readers import Foresight
from rivers.pickling.origins import file_signature

Use = Literal["read", "write", "append", "either", "database"]
MOST_FILES = 200_000
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_URL = re.compile(r"(?!file:)[a-zA-Z][\w+]+://")


class Contacts:
    def __init__(self, foresight: Foresight) -> None:
        self._foresight = foresight
        self._home = os.getcwd()
        self._files: dict[str, tuple[set[Use], object, bool]] = {}
        """By absolute path: how it was used, its signature before that, and if it was relative."""
        self._probes: dict[tuple[str, str], Probe] = {}
        self._handled: set[str] = set()
        self._created: set[str] = set()
        self._unchecked = dict.fromkeys(foresight.unchecked)
        self.readers_seen: set[str] = set()
        self.mode: Literal["verb", "handler", "off"] = "off"
        """A handler's traffic is not the step's, but the files that it writes are."""

    @contextmanager
    def during(self, mode: Literal["verb", "handler", "off"]) -> Iterator[None]:
        before, self.mode = self.mode, mode
        try:
            yield
        finally:
            self.mode = before

    def file(self, path: str, use: Use) -> None:
        absolute = os.path.abspath(path)
        if absolute.startswith(_SYSTEM) and not absolute.startswith("/dev/shm/"):
            return
        if self.mode == "handler":
            if use == "read":
                return
            self._handled.add(absolute)
        if absolute not in self._files:
            if len(self._files) == MOST_FILES:
                self._unchecked[f"it uses over {MOST_FILES:,} files"] = None
                return
            self._files[absolute] = set(), file_signature(absolute), not Path(path).is_absolute()
        self._files[absolute][0].add(use)

    def creates(self, path: str) -> None:
        """Nothing in a folder or a temporary file that the step itself makes is an input."""
        if not os.path.lexists(path):
            self._created.add(os.path.abspath(path))

    def _is_created(self, path: str) -> bool:
        place = Path(os.path.abspath(path))
        return bool(self._created) and not self._created.isdisjoint(
            map(str, (place, *place.parents))
        )

    def native(self, text: str, use: Use = "either") -> None:
        """A path, a folder, a pattern or a URL that native code was given."""
        if _URL.match(text):
            self.unchecked("it reads from the network")
            return
        path = os.path.expanduser(text.removeprefix("file://"))
        if os.path.isdir(path):
            path = f"{glob.escape(path)}/**"
        elif os.path.exists(path) or not re.search(r"[*?[]", path):
            self.file(path, use)
            return
        self.look("glob", path)
        for match in matches(path):
            self.file(match, use)

    def look(self, kind: ProbeKind, subject: str) -> None:
        if self.mode == "verb" and (kind, subject) not in self._probes:
            seen = probe(kind, subject)
            is_path = kind not in ("variable", "directory") and not Path(subject).is_absolute()
            if is_path and os.getcwd() != self._home:
                seen = probe(kind, str(Path(subject).absolute()))
            if not subject.startswith(_SYSTEM):
                self._probes[kind, subject] = seen

    def unchecked(self, reason: str) -> None:
        if self.mode == "verb":
            self._unchecked[reason] = None

    def begin(self) -> None:
        """Files that the code names count as read, in case an unknown reader opens them."""
        self.mode = "verb"
        for path in self._foresight.paths:
            if os.path.isfile(path):
                self.file(path, "either")
        if self._foresight.uses_directory:
            self.look("directory", "")

    def evidence(self, *, is_sink: bool, is_restorable: bool) -> Evidence:
        for library, name in self._foresight.held_readers:
            if name not in self.readers_seen:
                reason = f"it may read through {library}'s {name}, and no path was seen"
                self._unchecked[reason] = None
        probes: list[Probe] = []
        own: set[str] = set()
        for absolute, (uses, before, was_relative) in self._files.items():
            is_here = was_relative and os.getcwd() == self._home
            path = os.path.relpath(absolute) if is_here else absolute
            has_changed = file_signature(absolute) != before
            if "append" in uses and uses <= {"append", "either"}:
                is_sink |= absolute in self._handled
            elif uses & {"write", "append"} or (has_changed and uses != {"read"}):
                is_shared = "database" in uses and (
                    absolute in self._handled or (is_sink and not self._foresight.queries)
                )
                # Others write to the same database, and must not make this write happen again.
                written = probe("exists" if is_shared else "wrote", path)
                probes += [written] * (written.digest != ABSENT)
                is_restorable &= written.digest == ABSENT
            else:
                if not (
                    absolute in self._handled
                    or self._is_created(absolute)
                    or os.path.isdir(absolute)
                ):
                    probes.append(
                        Probe("read", path, "unsteady") if has_changed else probe("read", path)
                    )
                continue
            own.update(map(str, (absolute, *Path(absolute).parents)))
        for seen in self._probes.values():
            # A step that looks for a file and then makes it has answered its own question.
            is_own = seen.kind in ("exists", "stat") and os.path.abspath(seen.subject) in own
            if seen.kind in ("variable", "directory") or not (
                is_own or self._is_created(seen.subject)
            ):
                probes.append(seen)
        return Evidence(probes, [*self._unchecked], is_sink, is_restorable and not is_sink)
