"""One table in several files: a folder of parts, as Spark, Dask and Hive write it, or the matches of a glob."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.ids import as_text
from dgl_hvgae.readers.table import TEXT, Table, column_key, counted, listed

PART_NAME = re.compile(r"part[-._]|\d{5,}_\d|data_\d|[^=]+=")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def part_files(path: Path) -> list[Path]:
    """The files that a path stands for: itself, those under it, or those that it matches as a glob."""
    if path.is_dir():
        return list(_files_under(path))
    if path.exists() or not re.search(r"[*?[]", str(path)):
        return [path]
    folder = next(parent for parent in path.parents if parent.is_dir())  # its own name may hold brackets
    matches = sorted(glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True))  # noqa: PTH207
    found = [folder / match for match in matches if not Path(match).name.startswith(("_", "~$"))]
    return list(dict.fromkeys(file for match in found for file in part_files(match)))


def is_folder_of_parts(path: Path) -> bool:
    """Whether a folder holds the pieces of one table, and not several tables."""
    entries = _entries(path) if path.is_dir() else []
    return bool(entries) and ((path / "_SUCCESS").exists() or all(PART_NAME.match(entry.name) for entry in entries))


def _entries(folder: Path) -> list[Path]:
    # Spark's markers and checksums start with `_` or `.`.
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(("_", ".", "~$")))


def _files_under(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
        elif not (entry.is_symlink() and entry.resolve() in (folder.resolve(), *folder.resolve().parents)):
            yield from _files_under(entry)


def partition_values(file: Path, root: Path) -> dict[str, str | None]:
    """The columns that folders named `key=value` between `root` and a file stand for."""
    folder = root if root.is_dir() else next(parent for parent in root.parents if parent.is_dir())
    pairs = (name.split("=", 1) for name in file.relative_to(folder).parts[:-1] if "=" in name)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


def joined_parts(label: str, parts: Sequence[Table], may_lack_columns: bool) -> Table:
    """The parts' rows in order. Columns are matched by name; JSON leaves out those that are empty in a part."""
    names: dict[str, str] = {}
    for part in parts:
        names |= {column_key(name): name for name in part.names if name and column_key(name) not in names}
    for part in parts:
        lacking = [name for name in names.values() if part.find(name) is None]
        if lacking and not may_lack_columns:
            raise InputError(
                f"{part.label}: it lacks {listed(lacking)}, which other files of {label} have. "
                "All files of one table need the same columns."
            )
    columns = {name: _joined_column(parts, name) for name in names.values()}
    starts = np.cumsum([0, *map(len, parts)])
    places = [(Path(part.label).name, part.locate) for part in parts]

    def locate(row: int) -> str:
        at = int(np.searchsorted(starts, row, "right")) - 1
        return f"{places[at][0]}, {places[at][1](int(row - starts[at]))}"

    notes = (f"{label}: read {counted(len(parts), 'file')} as one table.", *(n for part in parts for n in part.notes))
    typed = {name: _typed_numbers(parts, name) for name, column in columns.items() if column.type == TEXT}
    typed_numbers = {name: cells for name, cells in typed.items() if len(cells)}
    return Table(pa.table(columns), label, locate, notes, any(part.has_decimal_commas for part in parts), typed_numbers)


def _joined_column(parts: Sequence[Table], name: str) -> pa.ChunkedArray:
    pieces = [part.column(name) if part.find(name) else pa.chunked_array([pa.nulls(len(part))]) for part in parts]
    kinds = {piece.type for piece in pieces if piece.null_count < len(piece)}
    if len(kinds) > 1 and any(map(pa.types.is_nested, kinds)):
        raise InputError(f"{parts[0].label}: {name!r} has another type in other files of its table. Export them alike.")
    kind = kinds.pop() if len(kinds) == 1 else TEXT
    chunks = []
    for piece in pieces:
        if piece.null_count == len(piece):
            chunks.append(pa.nulls(len(piece), kind))
        else:
            chunks += (piece if piece.type == kind else as_text(piece)).chunks
    return pa.chunked_array(chunks, kind)


def _typed_numbers(parts: Sequence[Table], name: str) -> pa.Array:
    found = [(part, spelled) for part in parts if (spelled := part.find(name))]
    cells = [part.typed_numbers[spelled] for part, spelled in found if spelled in part.typed_numbers]
    cells += [part.text(name).unique() for part, _ in found if pa.types.is_floating(part.column(name).type)]
    return pa.chunked_array(cells, TEXT).unique()
