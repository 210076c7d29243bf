"""Adds a run to the stored examples that every later release must open and answer from alike.

python -m tests.storage.freeze MODEL [OPTIONS OF hvgae train]

A run that has been released is never written again.
"""

import sys
from pathlib import Path

from dgl_hvgae.storage.folder import FORMAT_VERSION
from hvgae_cli.main import hvgae


def freeze(model, *options):
    folder = Path(__file__).parent / f"format{FORMAT_VERSION}"
    dataset, run = folder / "dataset", folder / "runs" / ("forecast" if "--horizon" in options else model)
    lines = [
        ["train", dataset, "-o", run, "--model", model, *options],
        ["predict", run, "--top-k", "3", "-o", run / "expected.csv"],
    ]
    if not dataset.exists():
        lines.insert(0, ["preprocess", folder / "tables", "-o", dataset])
    for line in lines:
        hvgae([str(word) for word in line], standalone_mode=False)


if __name__ == "__main__":
    freeze(*sys.argv[1:])
