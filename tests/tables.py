"""Edge tables on disk, and results read back as text."""

import csv
import io
from pathlib import Path

import pandas as pd

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"
HEADER = ("source_type", "source", "relation", "target_type", "target")


def write_csv(path, rows, header=HEADER):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def edge_rows(data):
    return [
        (source_type, source, name, target_type, target)
        for (source_type, name, target_type), links in data.links.items()
        for source, target in zip(
            data.nodes[source_type].ids.take(links.source).to_pylist(),
            data.nodes[target_type].ids.take(links.target).to_pylist(),
            strict=True,
        )
    ]


def read_result(text):
    return pd.read_csv(io.StringIO(text), dtype={"source": str, "target": str, "id": str}, keep_default_na=False)
