"""Gives each step its own stream from every global random generator.

Otherwise steps on workers would all get the same draws, and steps in process would get draws
that depend on the order they ran in.
"""

import importlib
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from rivers.fingerprints.fingerprint import content_version
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.probes import generator_hash


@contextmanager
def own_streams(
    generators: Iterable[Any], implicit: Mapping[str, str], step: str, drawn: list[str]
) -> Iterator[None]:
    """`implicit` has the caller's state of `random` and `numpy.random`, as hashes.

    Those that the step draws from are added to `drawn`.
    """
    with ExitStack() as undo:
        for generator in {id(generator): generator for generator in generators}.values():
            _branch(generator, step, undo.callback)
        seeded = {}
        for module, state in implicit.items():
            if module.partition(".")[0] in sys.modules:
                library = importlib.import_module(module)
                seed = int(hash_of(state, step)[:16], 16)
                if module == "random":
                    undo.callback(library.setstate, library.getstate())
                    library.seed(seed)
                else:
                    # Swapped, since seeding it would erase the sign that the user never did.
                    undo.callback(library.set_bit_generator, library.get_bit_generator())
                    library.set_bit_generator(library.MT19937(seed))
                seeded[module] = generator_hash(module)
        yield
        drawn += [module for module, state in seeded.items() if generator_hash(module) != state]


def _branch(generator: Any, step: str, on_exit: Callable[..., object]) -> None:
    if isinstance(generator, random.Random):
        on_exit(generator.setstate, generator.getstate())
        generator.seed(hash_of(generator.getstate(), step))
        return
    # A Generator and a RandomState both draw from a bit generator, which is listed too.
    if hasattr(generator, "random_raw"):
        state = generator.state
        on_exit(setattr, generator, "state", state)
        generator.state = type(generator)(int(hash_of(content_version(state), step), 16)).state


def advance(modules: Iterable[str]) -> None:
    """Moves the caller's generators on, as the draws of steps in its own process would have."""
    for module in modules:
        importlib.import_module(module).random()
