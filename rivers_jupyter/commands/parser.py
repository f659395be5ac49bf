"""From a line of text to a command's name, words and keywords."""

import argparse
import functools
import io
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from rivers.exceptions import ConfigurationError
from rivers.planning.config import TypedText
from rivers.spelling import suggest
from rivers_jupyter.commands.table import COMMANDS, Command


class Call(NamedTuple):
    command: str
    words: list[str]
    keywords: dict[str, Any]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigurationError(
            f"{message[0].upper()}{message[1:]}.\nSee `%rivers help {self.prog.split()[1]}`."
        )


def _command(name: str) -> Command:
    if name not in COMMANDS:
        raise ConfigurationError(f"{name!r} is no rivers command. {suggest(name, COMMANDS)}")
    return COMMANDS[name]


@functools.cache
def _parser(name: str) -> _Parser:
    command = _command(name)
    parser = _Parser(
        f"rivers {name}",
        description=f"{command.summary}.",
        epilog="examples:\n" + "\n".join(f"  %rivers {example}" for example in command.examples),
        formatter_class=functools.partial(
            argparse.RawDescriptionHelpFormatter, width=100, max_help_position=32
        ),
        add_help=False,
        allow_abbrev=False,
    )
    for argument in command.arguments:
        parser.add_argument(argument.name, help=argument.help, **argument.settings)
    return parser


def usage(name: str | None = None) -> str:
    if name:
        return _parser(name).format_help().replace("usage: ", "usage: %")
    lines = [f"  %rivers {name:11} {command.summary}" for name, command in COMMANDS.items()]
    cell = f"  {'%%rivers':19} Run the cell, then the assets that it defines. Takes run's flags"
    return "\n".join([*lines, cell, "", "More on one: %rivers help run"])


def split(line: str) -> list[str]:
    stream = io.StringIO(line)
    lexer = shlex.shlex(stream, posix=True)
    # A backslash is part of a Windows path, and `#` starts a comment only after a space.
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    words = []
    try:
        while line[stream.tell() :].lstrip()[:1] not in ("", "#"):
            words.append(next(lexer))
    except ValueError:
        raise ConfigurationError("A quote in that command is never closed.") from None
    return words


def parse(line: str) -> Call:
    return parse_words(split(line) or ["workbench"])


def parse_words(given: Sequence[str]) -> Call:
    name, *rest = given
    if name in ("-h", "--help") or "--help" in rest or "-h" in rest:
        return Call("help", [name] if name in COMMANDS else [], {})
    parser = _parser(name)
    parsed, extra = parser.parse_known_intermixed_args(rest)
    flags = [argument.name for argument in COMMANDS[name].arguments if argument.name != "words"]
    if extra:
        is_flag = extra[0].startswith("-") and flags
        remedy = suggest(extra[0], flags) if is_flag else f"See `%rivers help {name}`."
        raise ConfigurationError(f"{name} does not take {extra[0]!r}. {remedy}")
    given_flags = [word.partition("=")[0] for word in rest]
    for flag in (flag for flag in flags if flag != "--config" and given_flags.count(flag) > 1):
        remedy = "Give several keys with commas." if flag == "--partition" else "Give it once."
        raise ConfigurationError(f"{flag} is given twice. {remedy}")
    keywords = vars(parsed)
    words = keywords.pop("words", None) or []
    words = [words] if isinstance(words, str) else words
    if name == "config":
        return Call(name, [], dict(_assignment(word, "KEY=VALUE") for word in words))
    if keywords.get("config"):
        keywords["config"] = _overrides(keywords["config"])
    return Call(name, words, keywords)


def _assignment(word: str, form: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not (key and equals):
        raise ConfigurationError(f"Write {word!r} as {form}, with no spaces around the =.")
    return key, value


def _overrides(words: list[str]) -> dict[str, dict[str, Any]]:
    config: dict[str, dict[str, Any]] = {}
    for word in words:
        key, text = _assignment(word, "ASSET.FIELD=VALUE")
        asset, _, field = key.rpartition(".")
        if not asset:
            raise ConfigurationError(f"--config {word} names no asset. Write ASSET.{word}.")
        config.setdefault(asset, {})[field] = TypedText(text)
    return config
