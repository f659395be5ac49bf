"""rivers in a notebook. Start with `%load_ext rivers_jupyter`."""

from rivers_jupyter.extension import load_ipython_extension, unload_ipython_extension, workspace
from rivers_jupyter.workspace import Workspace

__all__ = ["Workspace", "load_ipython_extension", "unload_ipython_extension", "workspace"]
