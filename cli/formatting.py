"""Tables for people to read."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dgl_hvgae.inputs import record_input
from dgl_hvgae.text import printable

if TYPE_CHECKING:
    import pyarrow as pa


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


def check_output(output: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before the work starts, a table of unknown format or one that may not be written.

    Readers record the files that they open. Naming `inputs` here only brings the refusal forward.
    """
    from dgl_hvgae.storage.folder import check_output_file
    from dgl_hvgae.storage.tables import table_writer

    if output is not None and str(output) != "-":
        table_writer(output)
        check_output_file(output)
        for path in filter(None, inputs):
            record_input(path)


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
