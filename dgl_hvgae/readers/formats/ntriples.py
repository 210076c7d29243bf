"""RDF's N-Triples, as a table of subject, predicate and object."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.formats import Request
from dgl_hvgae.readers.formats.text import read_lines
from dgl_hvgae.readers.table import TEXT, Table, as_mask

IRI = r"<[^<>\s]*>"
BLANK_NODE = r'_:[^\s<>"]*[^\s<>".]'
LITERAL = rf'"(?:[^"\\]|\\.)*"(?:\^\^{IRI}|@[a-zA-Z0-9-]+)?'
STATEMENT = (
    rf"^(?P<subject>{IRI}|{BLANK_NODE})\s*(?P<predicate>{IRI})\s*(?P<object>{IRI}|{BLANK_NODE}|{LITERAL})"
    r"\s*\.\s*(?:#.*)?$"
)
ESCAPE = re.compile(r"\\\\|\\u([0-9a-fA-F]{4})|\\U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})")


def read(path: Path, request: Request) -> Table:
    """An IRI loses its angle brackets. A literal keeps its quotes, language and type, which tell it from an IRI."""
    lines, note = read_lines(path, request.encoding)
    rows = np.flatnonzero(~as_mask(pc.or_(pc.equal(lines, ""), pc.starts_with(lines, "#"))))
    statements = pc.extract_regex(lines.take(rows), STATEMENT)
    if statements.null_count:
        line = rows[as_mask(statements.is_null()).argmax()] + 1
        raise InputError(
            f"{path}, line {line}: not a statement of N-Triples. Write it like <subject> <predicate> <object> . "
            "Convert Turtle and RDF/XML to N-Triples first."
        )
    terms = {field.name: _ids(statements.field(field.name)) for field in statements.type}
    table = Table(pa.table(terms), str(path), lambda row: f"line {rows[row] + 1}")
    return table.noting(note) if note else table


def _ids(terms: pa.Array) -> pa.Array:
    terms = pc.if_else(pc.starts_with(terms, "<"), pc.ascii_trim(terms, "<>"), terms)
    escaped = as_mask(pc.match_substring(terms, "\\"))
    if not escaped.any():
        return terms
    # Older writers escape every letter beyond ASCII, and some write one beyond U+FFFF as two halves.
    spelled = (ESCAPE.sub(_character, term) for term in terms.filter(escaped).to_pylist())
    joined = [term.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for term in spelled]
    return pc.replace_with_mask(terms, pa.array(escaped), pa.array(joined, TEXT))


def _character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits, 16)) if digits else escape[0]
