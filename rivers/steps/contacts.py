"""Notes what one step touches outside the process, and turns the notes into evidence."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from rivers.fingerprints.probes import (
    ABSENT,
    LOOKS,
    WORKERS_VARIABLES,
    Evidence,
    Probe,
    ProbeKind,
    matches,
    probe,
    variable_hash,
)
from rivers.fingerprints.readers import Foresight
from rivers.pickling.origins import file_signature

Use = Literal["read", "write", "append", "either", "database", "named"]
MOST_FILES = 200_000
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_URL = re.compile(r"(?!file:)[a-zA-Z][\w+]+://")


def _signatures_under(folder: str) -> dict[str, object]:
    paths = matches(f"{glob.escape(folder)}/**") if os.path.isdir(folder) else ()
    return {path: file_signature(path) for path in paths if os.path.isfile(path)}


class Contacts:
    def __init__(self, foresight: Foresight) -> None:
        self.foresight = foresight
        self._home = os.getcwd()
        self._files: dict[str, tuple[set[Use], tuple[int, ...] | None, bool]] = {}
        """By absolute path: how it was used, its signature before that, and if it was relative."""
        self._probes: dict[tuple[str, str], Probe] = {}
        self._handled: set[str] = set()
        self._created: set[str] = set()
        self._targets: dict[str, dict[str, object]] = {}
        """What native writers were given, each with the files under it beforehand."""
        self._environment: dict[str, str] | None = None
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
        if use == "database" and self.mode == "verb" and self.foresight.only_queries:
            use = "read"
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

    def native(self, text: str, use: Use = "read") -> None:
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

    def native_write(self, text: str) -> None:
        """It may turn out to be a folder of files."""
        if _URL.match(text):
            self.unchecked("it uses the network")
        else:
            path = os.path.expanduser(text)
            self._targets.setdefault(path, _signatures_under(path))
            self.file(path, "write")

    def before_setting_variable(self) -> None:
        """What the step sets for itself is no input. What it found there is."""
        self._environment = self._environment or dict(os.environ)

    def read_variable(self, name: str) -> None:
        if self.mode == "verb" and name not in WORKERS_VARIABLES:
            digest = variable_hash(name, self._environment or os.environ)
            self._probes.setdefault(("variable", name), Probe("variable", name, digest))

    def database_changes(self) -> list[Probe]:
        return [
            Probe("database", path, LOOKS["database"](path), str(before[1] if before else 0))
            for path, (uses, before, _) in self._files.items()
            if "database" in uses and file_signature(path) not in (before, None)
        ]

    def look(self, kind: ProbeKind, subject: str) -> None:
        if self.mode == "verb" and (kind, subject) not in self._probes:
            seen = probe(kind, subject)
            is_path = kind != "directory" and not Path(subject).is_absolute()
            if is_path and os.getcwd() != self._home:
                seen = probe(kind, str(Path(subject).absolute()))
            if not subject.startswith(_SYSTEM):
                self._probes[kind, subject] = seen
            # An entry of os.scandir gives its size and times with nothing to watch.
            if kind == "folder" and self.foresight.reads_file_status:
                for entry in glob.glob(f"{glob.escape(subject)}/*"):
                    self.look("stat", entry)

    def unchecked(self, reason: str) -> None:
        if self.mode == "verb":
            self._unchecked[reason] = None

    def begin(self) -> None:
        """Files that the code names count as read, in case an unknown reader opens them."""
        self.mode = "verb"
        for path in self.foresight.paths:
            if os.path.isfile(path):
                self.file(path, "named")
        if self.foresight.uses_directory:
            self.look("directory", "")

    def evidence(self, *, is_sink: bool, is_restorable: bool) -> Evidence:
        for library, name in self.foresight.held_readers:
            if name not in self.readers_seen:
                reason = f"it may read through {library}'s {name}, and no path was seen"
                self._unchecked[reason] = None
        for target, earlier in self._targets.items():
            for path, signature in _signatures_under(target).items():
                if earlier.get(path) != signature:
                    self._files[os.path.abspath(path)] = {"write"}, None, not os.path.isabs(path)
        probes = self.database_changes()
        is_restorable &= not probes
        own: set[str] = set()
        for absolute, (uses, before, was_relative) in self._files.items():
            is_here = was_relative and os.getcwd() == self._home
            path = os.path.relpath(absolute) if is_here else absolute
            has_changed = file_signature(absolute) != before
            is_appended = "append" in uses and uses <= {"append", "named"}
            if is_appended or (has_changed and "database" in uses):
                is_sink |= is_appended and absolute in self._handled
            # A file that it only read was changed by someone else, and perhaps too late for it.
            elif uses & {"write", "append"} or (has_changed and uses - {"named"} != {"read"}):
                written = probe("wrote", path)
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
