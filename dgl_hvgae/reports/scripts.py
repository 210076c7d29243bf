"""The report's ES modules inside its one file."""

import base64
import re

from dgl_hvgae.web import asset

_IMPORT = re.compile(r'^(import [^"]*")\./([\w.]+)"', re.MULTILINE)


def import_map(entry: str) -> dict[str, dict[str, str]]:
    """`entry` and all that it imports, as data URLs. Those have no folder, so they import each other by bare names."""
    imports, waiting = dict[str, str](), [entry]
    while waiting:
        if (name := waiting.pop()) not in imports:
            source = asset(name)
            waiting += [imported for _, imported in _IMPORT.findall(source)]
            encoded = base64.b64encode(_IMPORT.sub(r'\1\2"', source).encode()).decode()
            imports[name] = f"data:text/javascript;base64,{encoded}"
    return {"imports": imports}
