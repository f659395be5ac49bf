"""Delta Lake tables, on the `deltalake` library."""

from importlib.util import find_spec

if not all(map(find_spec, ("deltalake", "filelock", "pyarrow"))):
    raise ModuleNotFoundError(
        "Delta tables need the `delta` extra. In the folder that rivers was installed from, run "
        "`pip install '.[delta]'`. Or run `pip install deltalake filelock pyarrow`."
    )

from rivers.io_handlers.delta.asset import DeltaAsset
from rivers.io_handlers.delta.handler import DeltaIOHandler, MergeConfig

__all__ = ["DeltaAsset", "DeltaIOHandler", "MergeConfig"]
