"""Puts the differences between a past result and the present into words."""

from collections.abc import Callable

from rivers import reasons
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.fingerprints.past import Makeup
from rivers.fingerprints.probes import Probe
from rivers.fingerprints.secrets import Discretion
from rivers.reasons import Reason

_KINDS = {
    "code": reasons.CodeChanged,
    "value": reasons.ValueChanged,
    "library": reasons.LibraryChanged,
}
_ROLES = {
    "database": "its database",
    "wrote": "its output file",
    "folder": "the folder",
    "glob": "the set of files",
}


def changed_parts(
    past: Makeup,
    present: Fingerprint,
    shown: Callable[[str, str], str | None],
    discretion: Discretion,
) -> list[Reason]:
    parts = present.parts
    changed: list[Reason] = [
        _KINDS[unit.kind](label, shown(label, past.parts[label]), unit.shown(discretion))
        for label, unit in sorted(parts.items())
        if past.parts.get(label, unit.digest) != unit.digest
    ]
    if changed:
        return changed  # What an edit brings into reach follows from that edit.
    differing = sorted(parts.keys() ^ past.parts.keys())
    return [reasons.ReachChanged(label, label in parts) for label in differing]


def probe_reason(probe: Probe) -> Reason:
    if probe.kind == "variable":
        return reasons.VariableChanged(probe.subject)
    if probe.kind == "directory":
        return reasons.ValueChanged("the working directory")
    if probe.kind == "generator":
        return reasons.ValueChanged(f"the state of `{probe.subject}`")
    return reasons.FileChanged(probe.subject, _ROLES.get(probe.kind, "the file"))
