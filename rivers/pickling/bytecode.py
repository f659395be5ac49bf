"""Reads bytecode. `dis` would take twenty times as long, for every step of every run."""

import functools
import opcode
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple, TypeVar

_NAME_SHIFTS = {"LOAD_GLOBAL": 1, "LOAD_SUPER_ATTR": 2}
if "PRECALL" not in opcode.opmap:  # From Python 3.12, LOAD_ATTR also loads methods.
    _NAME_SHIFTS["LOAD_ATTR"] = 1
_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "DELETE_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "IMPORT_FROM"}
_HAS_NAME, _HAS_CONSTANT = frozenset(opcode.hasname), frozenset(opcode.hasconst)
HOLDS_STRINGS = (str, list, tuple, dict)
_LONGEST_QUERY = 100_000
_MOST_QUERIES = 1000

T = TypeVar("T")


def once_per_code(read: Callable[[CodeType], T]) -> Callable[[CodeType], T]:
    """By line too. Python 3.11 hashes like functions alike, and then finds them unequal by it."""
    remembered = functools.lru_cache(maxsize=32768)(lambda line, code: read(code))
    return lambda code: remembered(code.co_firstlineno, code)


@functools.lru_cache(maxsize=8)  # The names in some code, and then its hash, both ask.
def instructions(code: CodeType) -> list[tuple[int, str, Any]]:
    """Each offset and operation, with its name, its constant or else its raw argument."""
    high_bits, raw = 0, code.co_code
    found: list[tuple[int, str, Any]] = []
    for index, operation in enumerate(raw[::2]):
        if not operation:  # An inline cache.
            continue
        offset, name = 2 * index, opcode.opname[operation]
        argument, high_bits = high_bits | raw[offset + 1], 0
        if operation in _HAS_NAME:
            found.append((offset, name, code.co_names[argument >> _NAME_SHIFTS.get(name, 0)]))
        elif operation in _HAS_CONSTANT:
            found.append((offset, name, code.co_consts[argument]))
        elif operation == opcode.EXTENDED_ARG:
            high_bits = argument << 8
            found.append((offset, "NOP", 0))
        else:
            found.append((offset, name, argument))
    return found


class CodeNames(NamedTuple):
    """The names in a code object and in all the code nested in it."""

    globals: tuple[str, ...]
    passed: frozenset[str]
    """Globals that are used whole, not just for an attribute."""
    attributes: frozenset[str]
    """Each alone, and with the name before it, as in `random.seed`."""
    words: frozenset[str]
    """Every global, attribute and import, and each string that could name one."""
    imports: tuple[str, ...]
    strings: tuple[str, ...]


@once_per_code
def names_in(code: CodeType) -> CodeNames:
    used: list[str] = []
    passed: set[str] = set()
    attributes: set[str] = set()
    imports: list[str] = []
    strings: list[str] = []
    words, loaded = set(code.co_names), None
    previous: object = None
    for _, operation, operand in instructions(code):
        if operation == "NOP":
            continue
        if loaded and operation not in _ATTRIBUTE:
            passed.add(loaded)
        loaded = None
        if operation in _GLOBAL:
            used.append(loaded := str(operand))
        elif operation in _ATTRIBUTE:
            attributes.update((str(operand), f"{previous}.{operand}"))
        elif operation == "IMPORT_NAME":
            imports.append(str(operand))
        elif isinstance(operand, CodeType):
            inner = names_in(operand)
            used += inner.globals
            passed |= inner.passed
            attributes |= inner.attributes
            words |= inner.words
            imports += inner.imports
            strings += inner.strings
        elif operation.endswith("_CONST"):
            strings += strings_in(operand)
        previous = (
            code.co_varnames[operand]
            if operation == "LOAD_FAST" and isinstance(operand, int) and operand < code.co_nlocals
            else operand
        )
    if "import_module" in words or "__import__" in words:
        imports += [text for text in strings if text.replace(".", "_").isidentifier()]
    if "getattr" in words:
        words.update(text for text in strings if text.isidentifier())
    return CodeNames(
        (*dict.fromkeys(used),),
        frozenset(passed),
        frozenset(attributes),
        frozenset(words),
        (*imports,),
        (*strings,),
    )


def strings_in(value: object, depth: int = 3) -> Iterator[str]:
    """The strings in a value that could be a query or a path, or a small collection of them."""
    if type(value) is str:
        if len(value) <= _LONGEST_QUERY:
            yield value
    elif depth and isinstance(value, (list, tuple, dict)) and len(value) <= _MOST_QUERIES:
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item, depth - 1)
