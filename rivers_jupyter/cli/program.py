"""Runs one command on one file, with the parser and the workspace that the magics use."""

import io
import json
import os
import re
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import metadata
from pathlib import Path
from typing import Any

from traitlets.config import Config

from rivers.exceptions import ConfigurationError, RiversError
from rivers_jupyter.cli.loading import Shell, load_module, load_notebook
from rivers_jupyter.commands.parser import Call, parse_words, usage
from rivers_jupyter.commands.table import COMMANDS
from rivers_jupyter.extension import load_ipython_extension, workspace
from rivers_jupyter.render.data import as_data
from rivers_jupyter.workspace import Workspace

_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130
_IN_NOTEBOOKS = ("workbench", "load", "cancel", "register", "unregister", "config")


def _for_a_terminal(text: str, file: str) -> str:
    return re.sub(
        r"%?rivers (?!help)(\w+)(?=[ `\n]|$)",
        lambda m: f"rivers {m[1]} {file}" if m[1] in COMMANDS else m[0],
        text,
    ).replace("%rivers", "rivers")


def _usage(command: str | None) -> str:
    if command:
        return _for_a_terminal(usage(command), "FILE")
    offered = (name for name in COMMANDS if name not in _IN_NOTEBOOKS)
    lines = (f"  {name:9} {COMMANDS[name].summary}" for name in offered)
    return "\n".join(
        [
            "usage: rivers COMMAND FILE [...] [--json]\n",
            "FILE is a notebook, or a module that has a CodeRepository.\n",
            *lines,
            "\nMore on one: rivers help run",
        ]
    )


def _open(path: Path) -> Workspace:
    """In the file's own folder, as a notebook is, wherever cron happens to start it."""
    if path.suffix.lower() not in (".py", ".ipynb") or not path.is_file():
        problem = "is neither a .py nor an .ipynb file" if path.exists() else "does not exist"
        raise ConfigurationError(f"{path} {problem}. Give the file right after the command.")
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    os.environ["MPLBACKEND"] = "Agg"
    settings = {
        "HistoryManager": {"enabled": False},
        "InteractiveShell": {"ast_node_interactivity": "none"},
    }
    shell = Shell.instance(config=Config(settings), user_ns={"__session__": f"{path.stem}.ipynb"})
    load_ipython_extension(shell)
    opened = workspace()
    opened.screen.is_quiet = True
    # What the file prints as it loads is no part of the command's answer.
    with redirect_stdout(sys.stderr):
        if path.suffix.lower() == ".py":
            load_module(path, opened)
        else:
            load_notebook(path, shell)
    return opened


def _call(arguments: Sequence[str]) -> Call:
    call = parse_words(arguments)
    if call.command in _IN_NOTEBOOKS or call.keywords.get("background"):
        subject = "--background" if call.keywords.get("background") else call.command
        raise ConfigurationError(f"{subject} is only for a notebook. See `rivers help`.")
    # These are relative to where the command was typed.
    if call.keywords.get("save"):
        call.keywords["save"] = Path(call.keywords["save"]).absolute()
    if call.command == "daemon" and not call.words:
        call.words.append("start")
    if call.command == "export":
        call.words[0] = str(Path(call.words[0]).absolute())
    return call


def _carry_out(call: Call, path: Path, *, as_json: bool) -> int:
    opened = _open(path)
    method: Any = getattr(opened, call.command)
    if not as_json:
        method(*call.words, **call.keywords)
        return 0
    may_fail = call.keywords.get("raise_on_error", False)
    answers: list[object] = []
    opened.screen.answers = answers
    with redirect_stdout(sys.stderr):
        value = method(
            *call.words, **call.keywords | ({"raise_on_error": False} if may_fail else {})
        )
    print(json.dumps(as_data(answers if value is None else value), indent=2))
    has_failed = not getattr(value, "success", True) or getattr(value, "status", "") in (
        "CompletedFailed",
        "Canceled",
    )
    return _FAILED if may_fail and has_failed else 0


def main(arguments: Sequence[str] | None = None) -> int:
    given = list(sys.argv[1:] if arguments is None else arguments)
    as_json, given = "--json" in given, [word for word in given if word != "--json"]
    if as_json:
        # A program that the pipeline starts must not write into the answer.
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # A scheduler stops a job with SIGTERM, and the run should end as cleanly as for Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    command, file, *rest = [*given, "", ""][:2] + given[2:]
    try:
        if command == "--version":
            print(metadata.version("rivers-jupyter"))
        elif command in ("", "help", "-h", "--help"):
            print(_usage(file))
        elif {"-h", "--help"} & {file, *rest}:
            print(_usage(command))
        elif not file:
            _usage(command)
            raise ConfigurationError(f"Name a file, as in `rivers {command}`.")
        else:
            return _carry_out(_call([command, *rest]), Path(file).absolute(), as_json=as_json)
    except KeyboardInterrupt:
        print("Canceled. What had finished is kept.", file=sys.stderr)
        return _INTERRUPTED
    except RiversError as error:
        message = _for_a_terminal(str(error), shlex.quote(file or "FILE"))
        print(f"rivers: {message}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": message}))
        return _REFUSED if isinstance(error, ConfigurationError) else _FAILED
    return 0
