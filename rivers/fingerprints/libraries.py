"""The installed version of a library, whether or not this process has imported it."""

import functools
import sys
from collections.abc import Mapping

PYTHON = "{}.{}".format(*sys.version_info)


@functools.cache
def library_version(name: str) -> str | None:
    """None for rivers and for the standard library, which goes with Python's own version."""
    if name in sys.stdlib_module_names or name == "rivers":
        return None
    from importlib import metadata

    try:
        return metadata.version(name)
    except (metadata.PackageNotFoundError, ValueError):
        return ", ".join(map(metadata.version, sorted(set(_distributions().get(name, ()))))) or None


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    """Slow, so it is only for the likes of `sklearn`, which install under another name."""
    from importlib import metadata

    return metadata.packages_distributions()
