"""The one place that imports DGL, with every workaround that its versions need.

Use `from dgl_hvgae.compat import dgl` in place of `import dgl`.
"""

import os
import sys
import warnings
from importlib import import_module, metadata
from types import ModuleType
from typing import Any

from dgl_hvgae.errors import InstallError

WORKING_VERSIONS = "torch 2.3 to 2.13 with dgl 1.1.3 (Python 3.10, 3.11) or dgl 2.1.0 (Python 3.12)"


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _import_dgl() -> ModuleType:
    # Without this, a first import prints to standard output and writes to the home folder.
    os.environ.setdefault("DGLBACKEND", "pytorch")
    if "dgl" not in sys.modules and _installed("dgl").startswith("2."):
        # GraphBolt loads a library built for one exact torch version; hvgae uses none of it.
        sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)  # backslashes in DGL's docstrings, from Python 3.12 on
            module = import_module("dgl")
            import_module("dgl.nn")
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        raise InstallError(
            f"DGL {_installed('dgl')} does not load with torch {_installed('torch')} ({error}); "
            f"install {WORKING_VERSIONS}."
        ) from error
    return module


dgl: Any = _import_dgl()
