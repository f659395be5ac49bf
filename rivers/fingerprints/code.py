"""Hashes what code does, not how it is laid out.

It works on bytecode, since the source of running code may be gone or edited. Line breaks,
docstrings and the other contents of a cell all shift raw bytecode, so their traces are taken out.
"""

import dis
import functools
import inspect
import opcode
from types import CodeType

from rivers.fingerprints.hashing import hash_of
from rivers.pickling.bytecode import instructions

_IDLE = {"NOP", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_JUMPS = {opcode.opname[operation] for operation in opcode.hasjrel}
# Python 3.13 fuses these pairs, but only when both are on one line.
_FUSED = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR
_FLAGS |= inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@functools.lru_cache(maxsize=32768)
def code_hash(code: CodeType) -> str:
    listed = list(instructions(code))
    kept: list[tuple[str, object]] = []
    position = {}
    for index, (offset, operation, operand) in enumerate(listed):
        position[offset] = len(kept)
        if operation in _JUMPS and isinstance(operand, int):
            following = listed[index + 1][0] if index + 1 < len(listed) else len(code.co_code)
            kept.append((operation, following + operand * (-2 if "BACKWARD" in operation else 2)))
        elif operation in _FUSED and isinstance(operand, int):
            kept += zip(_FUSED[operation], divmod(operand, 16), strict=True)
        elif operation == "STORE_NAME" and operand in ("__doc__", "__firstlineno__"):
            kept.pop()
        elif operation not in _IDLE:
            kept.append((operation.replace("LOAD_METHOD", "LOAD_ATTR"), _constant(operand)))
    body = [(op, position[operand] if op in _JUMPS else operand) for op, operand in kept]  # type: ignore[index]
    handlers: dict[int, object] = {}
    for entry in dis.Bytecode(code).exception_entries if code.co_exceptiontable else ():  # type: ignore[attr-defined]
        covered = range(position[entry.start], position.get(entry.end, len(kept)))
        handlers.update(dict.fromkeys(covered, position[entry.target]))
    shape = (
        code.co_argcount,
        code.co_posonlyargcount,
        code.co_kwonlyargcount,
        code.co_flags & _FLAGS,
    )
    return hash_of(shape, code.co_varnames, code.co_cellvars, code.co_freevars, body, handlers)


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return ["code", code_hash(value)]
    if isinstance(value, frozenset):
        return ["set", *sorted(ascii(_constant(item)) for item in value)]
    return tuple(map(_constant, value)) if isinstance(value, tuple) else value
