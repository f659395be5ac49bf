"""Writes the module, and keeps it only if it gives the fingerprints that the notebook has."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

import rivers
from rivers.exceptions import ConfigurationError
from rivers.repository.collector import collector_paused
from rivers.repository.likeness import Likeness, likeness_of
from rivers.repository.script import PIPELINE_NAME, STORE_FOLDER, STORE_LIMIT
from rivers_jupyter.exporting.layout import module_text, quoted
from rivers_jupyter.exporting.roster import Roster
from rivers_jupyter.exporting.slicing import Slicer
from rivers_jupyter.exporting.withholding import secrets_spelt_in, withhold_secrets
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.notebook.settings import Settings
from rivers_jupyter.notebook.statements import Statement, statements_in
from rivers_jupyter.render.words import some

# It leaves no name in `__main__` for the module to lean on.
_CHECK = "__import__('rivers.repository.likeness', fromlist='_').report()"


class Exported(NamedTuple):
    assets: int
    withheld: list[str]
    """The variables that the module expects to find."""
    exposed: list[str]
    """The secrets that its code spells out."""


def _text(
    pipeline: Pipeline,
    statements: Sequence[Statement],
    namespace: Mapping[str, Any],
    target: Path,
    ours: Likeness,
) -> str:
    rs = next((n for n, value in namespace.items() if value is rivers and n[0] != "_"), "rs")
    ending = Roster(pipeline, namespace, rs).call()
    # Fingerprints also know of names in strings, such as a table in a query.
    labels = {label.partition(".")[0] for parts in ours.values() for label in parts}
    names = (statements_in(ending, 0, str)[0].reads | (labels & namespace.keys())) - {rs}
    pieces = Slicer(statements, namespace, pipeline.registry.scanner.covered).pieces_for(
        sorted(names)
    )
    imports: list[tuple[str, str | None, str | None]] = [
        ("rivers", None, None if rs == "rivers" else rs)
    ]
    used = {name for piece in pieces for name in piece.wanted_for}
    for node in (statement.node for statement in statements):
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            imports += [(node.module, alias.name, None) for alias in node.names]
        elif isinstance(node, ast.Import):
            # `import a.b` and `import a.c` both bind `a`, and neither replaces the other.
            dotted = (alias.name for alias in node.names if "." in alias.name and not alias.asname)
            imports += [(name, None, None) for name in dotted if name.partition(".")[0] in used]
    name, store = pipeline.settings.pipeline, pipeline.settings.store
    settings = f"{PIPELINE_NAME} = {quoted(name)}"
    if store != target.with_name(".rivers"):
        settings += (
            f"\n{STORE_FOLDER} = {quoted(Path(os.path.relpath(store, target.parent)).as_posix())}"
        )
    if (limit := pipeline.settings.store_limit) != Settings.store_limit:
        settings += f"\n{STORE_LIMIT} = {json.dumps(limit)}"
    summary = f"A pipeline. Run it with `rivers run {quoted(target.name)[1:-1]}`."
    return module_text(summary, pieces, imports, settings, ending)


def _likeness_elsewhere(script: Path, secrets: dict[str, str]) -> Likeness | str:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        done = subprocess.run(
            [sys.executable, "-c", _CHECK, script, answer],
            cwd=script.parent,
            # As the kernel was started, since a terminal would know nothing of `%env`.
            env=psutil.Process().environ() | secrets | {"MPLBACKEND": "Agg"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        told: Likeness | str = (
            json.loads(answer.read_text()) if answer.exists() else f"exit code {done.returncode}"
        )
        return told


def _refuse_differences(ours: Likeness, theirs: Likeness | str) -> None:
    if isinstance(theirs, str):
        raise ConfigurationError(
            f"Cannot export: in a new process, the module fails with {theirs.rstrip('.')}. It is "
            "loaded in its own folder, with no IPython and no input."
        )
    for key in sorted(ours.keys() | theirs.keys()):
        here, there = ours.get(key, {}), theirs.get(key, {})
        changed = [label for label in here if there.get(label, here[label]) != here[label]]
        if labels := changed or sorted(here.keys() ^ there.keys()):
            named = some((label if " " in label else f"`{label}`" for label in labels), 4)
            raise ConfigurationError(
                f"Cannot export {key}: running the cells' code again gives another {named}. Give "
                "it a fixed value in plain Python, or run again the cells that depend on it."
            )


def _refuse_relative_paths(pipeline: Pipeline, target: Path) -> None:
    """A module runs in its own folder, where they would lead to other files."""
    repo = pipeline.latest
    for key, verdicts in pipeline.check(repo, repo.graph.public).survey.verdicts.items():
        results = filter(None, (verdict.result for verdict in verdicts.values()))
        for probe in (probe for result in results for probe in result.evidence.probes):
            if probe.is_of_path and not Path(probe.subject).is_absolute():
                raise ConfigurationError(
                    f"Cannot export {key} to another folder: it uses {probe.subject}, which would "
                    f"be looked for in {target.parent}. Export to this folder, or use a full path."
                )


@collector_paused()
def export(
    pipeline: Pipeline, namespace: Mapping[str, Any], target: Path, *, force: bool
) -> Exported:
    if target.suffix.lower() != ".py":
        raise ConfigurationError(f"Cannot export to {target.name}. End the name in .py.")
    if target.exists() and not force:
        raise ConfigurationError(f"{target.name} exists. Add --force to overwrite it.")
    repo = pipeline.current()
    if not repo.graph.steps:
        raise ConfigurationError("There are no assets to export. Define one first.")
    repo.validate()
    if target.parent.resolve() != Path.cwd():
        _refuse_relative_paths(pipeline, target)
    ours = likeness_of(repo)
    statements, withheld = withhold_secrets(pipeline.cells.statements())
    text = _text(pipeline, statements, namespace, target, ours)
    draft = target.with_name(f".rivers-{os.urandom(4).hex()}.py")
    try:
        draft.write_text(text, "utf-8")
        _refuse_differences(ours, _likeness_elsewhere(draft, withheld))
        draft.replace(target)
    except OSError as error:
        raise ConfigurationError(f"Cannot write {target}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
    return Exported(len(repo.assets), [*withheld], sorted({*secrets_spelt_in(ast.parse(text))}))
