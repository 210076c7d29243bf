"""The one place that imports DGL, with every workaround that its versions need.

Use `from dgl_hvgae.compat import dgl` in place of `import dgl`.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

from dgl_hvgae.errors import InstallError

GRAPHBOLT = "dgl.graphbolt"
WORKING_VERSIONS = "torch 2.3 to 2.13 with dgl 1.1 (Python 3.11) or dgl 2.1 or 2.2 (Python 3.12)"


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"


@contextmanager
def _optional_graphbolt() -> Iterator[None]:
    """Let DGL 2 import with an empty GraphBolt, and fill that in afterwards if it loads.

    GraphBolt needs a library built for one exact version of torch, and its failure would take all of DGL with it.
    hvgae uses none of it, but the program that imports hvgae may.
    """
    package = None if "dgl" in sys.modules else find_spec("dgl")
    spec = package and PathFinder.find_spec(GRAPHBOLT, package.submodule_search_locations or [])
    if not (spec and spec.loader and _installed("dgl").startswith("2.")):
        yield
        return
    graphbolt = sys.modules[GRAPHBOLT] = module_from_spec(spec)
    yield
    try:
        spec.loader.exec_module(graphbolt)
    except Exception:  # whatever its libraries raise
        graphbolt = sys.modules[GRAPHBOLT] = ModuleType(GRAPHBOLT)
    vars(sys.modules["dgl"])["graphbolt"] = graphbolt


def _import_dgl() -> ModuleType:
    # Without this, a first import prints to standard output and writes to the home folder.
    os.environ.setdefault("DGLBACKEND", "pytorch")
    try:
        with warnings.catch_warnings(), _optional_graphbolt():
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
