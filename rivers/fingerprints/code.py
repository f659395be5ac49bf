"""Hashes what code does, not how it is laid out.

It works on bytecode, since the source of running code may be gone or edited. Line breaks,
docstrings and the other contents of a cell all shift raw bytecode, so the hash is of its flow: what
each operation is, and which can follow it.
"""

import dis
import inspect
import itertools
import opcode
import re
from types import CodeType
from typing import Any

from rivers.fingerprints.hashing import hash_of
from rivers.pickling.bytecode import instructions, once_per_code

_IDLE = {"NOP", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_JUMPS = {opcode.opname[operation] for operation in opcode.hasjrel}
_GOTOS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_EXITS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_BRANCH = re.compile(r"POP_JUMP_(?:\w+_)?IF_(TRUE|FALSE|NOT_NONE|NONE)")
# Python 3.13 fuses these pairs, but only when both are on one line.
_FUSED = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR
_FLAGS |= inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


Node = tuple[object, tuple[int, ...]]
"""What is done at an offset, if anything, and the offsets that can follow."""


@once_per_code
def code_hash(code: CodeType) -> str:
    shape = (
        code.co_argcount,
        code.co_posonlyargcount,
        code.co_kwonlyargcount,
        code.co_flags & _FLAGS,
    )
    handlers: dict[int, int] = {}
    if code.co_exceptiontable:
        listing: Any = dis.Bytecode(code)
        for entry in listing.exception_entries:
            handlers.update(dict.fromkeys(range(entry.start, entry.end, 2), entry.target))
    return hash_of(
        shape, code.co_varnames, code.co_cellvars, code.co_freevars, _walk(_flow(code), handlers)
    )


def _flow(code: CodeType) -> dict[int, Node]:
    listed: list[tuple[int, str, Any]] = [*instructions(code), (len(code.co_code), "", None)]
    nodes: dict[int, Node] = {}
    for (offset, operation, operand), (following, *after) in itertools.pairwise(listed):
        done: object = operation.replace("LOAD_METHOD", "LOAD_ATTR"), _constant(operand)
        successors: tuple[int, ...] = () if operation in _EXITS else (following,)
        if operation in _IDLE:
            done = None
        elif operation in _JUMPS:
            target = following + operand * (-2 if "BACKWARD" in operation else 2)
            done, successors = operation, (target, following)
            if operation in _GOTOS:
                done, successors = None, (target,)
            elif branch := _BRANCH.fullmatch(operation):
                done = "IF_NONE" if "NONE" in branch[1] else "IF"
                successors = successors if branch[1] in ("TRUE", "NONE") else successors[::-1]
        elif operation in _FUSED:
            first, second = zip(_FUSED[operation], divmod(operand, 16), strict=True)
            done, successors, nodes[offset + 1] = first, (offset + 1,), (second, successors)
        elif after[0] == "STORE_NAME" and after[1] in ("__doc__", "__firstlineno__"):
            done, successors = None, (following + 2,)
        nodes[offset] = done, successors
    return nodes


def _walk(nodes: dict[int, Node], handlers: dict[int, int]) -> list[object]:
    """Depth first. A node that is met again is told by its number."""
    # Whether the compiler copies a plain run to an exit depends on its lines, so all are copied.
    tails: set[int] = set()
    for offset in sorted(nodes, reverse=True):
        successors = nodes[offset][1]
        if offset not in handlers and len(successors) < 2 and tails.issuperset(successors):
            tails.add(offset)
    told: list[object] = []
    numbers: dict[int, int] = {}
    todo = [0]
    while todo:
        offset = todo.pop()
        for _ in nodes:  # `while True: pass` never gets anywhere.
            if offset not in nodes or nodes[offset][0] is not None:
                break
            offset = nodes[offset][1][0]
        done, successors = nodes.get(offset, (None, ()))
        if offset in numbers or done is None:
            told.append(numbers.get(offset))
            continue
        if offset not in tails:
            numbers[offset] = len(numbers)
        handler = handlers.get(offset & ~1)
        told.append(done if handler is None else [done])
        todo += successors if handler is None else (handler, *successors)
    return told


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return ["code", code_hash(value)]
    if isinstance(value, frozenset):
        return ["set", *sorted(ascii(_constant(item)) for item in value)]
    return tuple(map(_constant, value)) if isinstance(value, tuple) else value
