"""WN18RR, FB15k-237 and CoDEx-S: triples of one node type, in their official splits."""

import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import csv

from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.errors import StorageError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.edge_table import add_edge_table
from dgl_hvgae.readers.table import TEXT, Table

PART_FILES = {"train.txt": Part.TRAIN, "valid.txt": Part.VALIDATION, "test.txt": Part.TEST}
COLUMNS = ("head", "relation", "tail")
MOST_UNPACKED_BYTES = 256 << 20  # ten times FB15k-237


def load_folder(source: str) -> Dataset:
    folder = fetch(source)
    return _dataset(source, ((name, _triples(folder / name)) for name in PART_FILES))


def load_archive(source: str, archive: str) -> Dataset:
    return _dataset(source, _archived_parts(fetch(source) / archive))


def _archived_parts(path: Path) -> Iterator[tuple[str, pa.Table]]:
    """Each part's name and triples. The archive is read as a stream, and nothing in it reaches the disk."""
    missing = set(PART_FILES)
    with tarfile.open(path, "r|gz") as archive:
        for member in archive:
            if member.offset_data + member.size > MOST_UNPACKED_BYTES:
                raise StorageError(f"{path} unpacks to over {MOST_UNPACKED_BYTES:,} bytes. Download it again.")
            if member.name in missing and member.isfile() and (file := archive.extractfile(member)):
                missing.remove(member.name)
                yield member.name, _triples(file)
    if missing:
        raise StorageError(f"{path} lacks {', '.join(sorted(missing))}. Download it again.")


def _triples(file: Path | IO[bytes]) -> pa.Table:
    """Three columns of text, so that WordNet's ids keep their leading zeros."""
    return csv.read_csv(
        file,
        csv.ReadOptions(column_names=COLUMNS),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, TEXT)),
    )


def _dataset(source: str, parts: Iterable[tuple[str, pa.Table]]) -> Dataset:
    builder = GraphBuilder(source)
    for name, triples in parts:
        add_edge_table(builder, Table(triples, name), PART_FILES[name], directed=True)
    return builder.build()
