"""Tables for people to read."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pyarrow as pa


def printable(text: str, keep: str = "") -> str:
    """With control characters spelled out, so that an id cannot move the cursor or recolour the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)


def aligned(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Text to the left of its column and numbers to the right."""
    columns = []
    for at, name in enumerate(header):
        values = [row[at] for row in rows]
        cells = [name, *map(_cell, values)]
        pad = str.rjust if any(isinstance(value, int | float) for value in values) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def check_output(output: Path | None) -> None:
    """Refuse an unknown format before the work starts."""
    from dgl_hvgae.storage.tables import table_writer

    if output is not None:
        table_writer(output)


def deliver(blocks: "Iterable[pa.Table]", output: Path | None) -> None:
    """To a file; or else aligned on a terminal, and as CSV in a pipe."""
    from dgl_hvgae.storage.tables import write_delimited, write_table

    if output is not None and str(output) != "-":
        write_table(blocks, output)
    elif sys.stdout.isatty():
        for block in blocks:
            click.echo(aligned(block.column_names, list(zip(*block.to_pydict().values(), strict=True))))
    else:
        write_delimited(blocks, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.1e}"
    return f"{value:,}" if isinstance(value, int) else printable("" if value is None else str(value))
