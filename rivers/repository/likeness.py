"""What decides whether two repositories share their results."""

import json
import os
import sys
from collections.abc import Container
from pathlib import Path

from rivers.exceptions import ConfigurationError
from rivers.fingerprints.fingerprint import Fingerprint, Fingerprinter, Root
from rivers.fingerprints.hashing import hash_of
from rivers.planning.config import build_config
from rivers.planning.roots import roots_of
from rivers.repository.repository import CodeRepository
from rivers.repository.script import load_script
from rivers.steps.failures import error_text

Likeness = dict[str, dict[str, str]]
"""By step, the hash of each part of its fingerprint."""


def likeness_of(repo: CodeRepository) -> Likeness:
    """A part that is tied to one process could never be the same elsewhere, and is left blank."""
    fingerprinter, graph, found = Fingerprinter(), repo.graph, {}
    in_memory = {
        f"the io_handler of `{name}`"
        for name, output in graph.outputs.items()
        if getattr(output.io_handler, "stays_in_process", False)
    }
    for key, step in graph.steps.items():
        try:
            config = build_config(step, None)
        except ConfigurationError:  # It has fields that only a run gives.
            config = None
        found[key] = _parts(fingerprinter.of(roots_of(graph, step, config)), in_memory)
    # These decide no result, but must not come out of an export as something else.
    functions = {
        **{f"the hook {h.name}": h.func for s in graph.steps.values() for h in s.definition.hooks},
        **{f"the {t.kind} {t.name}": t.evaluation_fn for t in (*repo.schedules, *repo.sensors)},
    }
    for title, function in functions.items():
        found[title] = _parts(fingerprinter.of([Root("its function", function)]), in_memory)
    return found


def _parts(fingerprint: Fingerprint, in_memory: Container[str]) -> dict[str, str]:
    variables = os.environ.keys() & fingerprint.facts.texts()
    return {f"variable {name}": hash_of(os.environ[name]) for name in variables} | {
        unit.label: "" if unit.facts.unchecked or unit.label in in_memory else unit.digest
        for unit in fingerprint.units
    }


def report() -> None:
    """For a process of its own. Writes a script's likeness, or else its error, as JSON."""
    _, script, answer = sys.argv
    told: Likeness | str
    try:
        sys.path.insert(0, str(Path(script).parent))
        repo = load_script(Path(script))
        repo.validate()
        told = likeness_of(repo)
    except (Exception, SystemExit) as error:
        told = error_text(error)
    Path(answer).write_text(json.dumps(told))
