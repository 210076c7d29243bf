"""JSON lines, or one JSON list: an object for each row. Nested keys become columns named like `user.id`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats import Request
from dgl_hvgae.readers.formats.cells import typed_table
from dgl_hvgae.readers.formats.text import read_text
from dgl_hvgae.readers.table import Table

SPACE = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]


def read(path: Path, request: Request) -> Table:
    data, note = read_text(path, request.encoding)
    text = data.decode()
    is_list = text.startswith("[", SPACE(text).end())
    if is_list:
        limits.check_limit(str(path), len(data), limits.DOCUMENT_BYTES, "bytes", "Write one object on each line.")
    del data

    def locate(row: int) -> str:
        if is_list:
            return f"record {row + 1}"
        again = read_text(path, request.encoding).data.decode()
        start = next(start for at, (start, _) in enumerate(_values(path, again)) if at == row)
        return f"line {again.count(chr(10), 0, start) + 1}"

    columns: dict[str, list[Any]] = {}
    count = 0
    for _, value in _values(path, text):
        for record in value if is_list and isinstance(value, list) else (value,):
            if not isinstance(record, dict):
                raise InputError(f'{path}, {locate(count)}: not an object. Write each row like {{"source": "a", ...}}.')
            _append(columns, record, count, path)
            count += 1
    if not columns:
        raise InputError(f"{path}: the file is empty. It needs an object for each row.")
    limits.check_limit(str(path), count * len(columns), limits.CELLS, "cells", "Export a part.")
    padded = (cells + [None] * (count - len(cells)) for cells in columns.values())
    try:
        table = typed_table(list(columns), padded, str(path), locate)
    except UnicodeError as error:
        raise InputError(f"{path}: a \\u escape is half of a character. Export the file again.") from error
    return table.noting(note) if note else table


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the position where it starts."""
    decode, start = json.JSONDecoder().raw_decode, SPACE(text).end()
    while start < len(text):
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, getattr(error, "pos", start)) + 1
            problem = getattr(error, "msg", "too deep or too long")
            raise InputError(f"{path}, line {line}: not valid JSON ({problem}). Mend or remove the line.") from error
        yield start, value
        start = SPACE(text, end).end()


def _append(columns: dict[str, list[Any]], record: dict[str, Any], row: int, path: Path, prefix: str = "") -> None:
    for key, value in record.items():
        if type(value) is dict:
            _append(columns, value, row, path, f"{prefix}{key}.")
            continue
        cells = columns.get(prefix + key)
        if cells is None:
            limits.check_limit(str(path), len(columns) + 1, limits.COLUMNS, "keys or more", "Use no ids as keys.")
            cells = columns[prefix + key] = []
        if len(cells) > row:
            raise InputError(f"{path}: {prefix + key!r} is both a key and a nested key. Rename one.")
        if len(cells) < row:
            limits.check_limit(str(path), row * len(columns), limits.CELLS, "cells or more", "Export a part.")
            cells += [None] * (row - len(cells))
        cells.append(value)
