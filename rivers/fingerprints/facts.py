"""What hashing learns about code and values, beside the hash."""

from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from rivers.pickling.bytecode import names_in
from rivers.pickling.reach import Namespace


@dataclass(slots=True)
class Facts:
    code: list[Any] = field(default_factory=list)
    """The user's classes and functions that were referred to by name."""
    bindings: list[tuple[Namespace, str]] = field(default_factory=list)
    bodies: list[CodeType] = field(default_factory=list)
    """The code objects that are part of the hash."""
    docs: list[str] = field(default_factory=list)
    strings: list[str] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    callables: set[tuple[str, str]] = field(default_factory=set)
    """Library functions and classes that are held directly, as (library, name)."""
    generators: list[Any] = field(default_factory=list)
    caches: list[Any] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Why the hash may miss a change."""
    is_mutable: bool = False

    def texts(self) -> set[str]:
        """The strings among its values and in its code."""
        return {*self.strings, *(text for body in self.bodies for text in names_in(body).strings)}

    def absorb(self, other: "Facts") -> None:
        self.code += other.code
        self.bindings += other.bindings
        self.bodies += other.bodies
        self.docs += other.docs
        self.strings += other.strings
        self.libraries |= other.libraries
        self.callables |= other.callables
        self.generators += other.generators
        self.caches += other.caches
        self.unchecked += other.unchecked
        self.is_mutable |= other.is_mutable
