"""The way in from a terminal: `rivers COMMAND FILE ...`."""

from rivers_jupyter.cli.program import main

__all__ = ["main"]
