"""A text file as UTF-8 bytes, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.table import TEXT

DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
BLOCK_BYTES = 4 << 20
KEPT_BYTES = 512 << 20  # a larger file is measured first and then read again
HEAD_BYTES = 64 << 10
# Among all code pages, the detector takes Spanish for Polish and Swedish for Chinese. So it chooses among Excel's.
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
NARROW_ENCODINGS = ["cp1252"]
UTF8_CHARACTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xc6-\xdf][\x80-\xbf][\xc2-\xdf]")


class Text(NamedTuple):
    data: bytes  # UTF-8, with no byte order mark
    note: str | None = None


def read_text(path: Path, encoding: str | None = None) -> Text:
    """The whole file. Raises InputError past a limit, before the file has filled the memory."""
    data = _unpacked(path)
    if encoding is not None:
        return Text(_decoded(path, data, encoding).removeprefix("\ufeff").encode())
    # English in UTF-16 is valid UTF-8 too, half of it zeros.
    is_wide = b"\0" in data[:2] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not is_wide and _is_utf8(data):
        return Text(data.removeprefix(codecs.BOM_UTF8))
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=WIDE_ENCODINGS if is_wide else NARROW_ENCODINGS).best()
    # UTF-8 with one damaged line would otherwise have all its other accents garbled.
    if match is None or (not is_wide and UTF8_CHARACTER.search(data)):
        _decoded(path, data, "UTF-8")
        raise InputError(f"{path}: not a text file, as it holds zero bytes. Export it as CSV UTF-8.")
    name = match.encoding.upper().replace("_", "-").replace("CP", "Windows-")
    return Text(str(match).removeprefix("\ufeff").encode(), f"read as {name}. If letters look wrong, set `encoding`.")


def read_head(path: Path) -> bytes:
    """The first bytes of a file, unpacked but not decoded."""
    with _opened(path) as file:
        return file.read(HEAD_BYTES)


def read_lines(path: Path, encoding: str | None = None) -> tuple[pa.Array, str | None]:
    """Every line without its outer spaces, and the note on the encoding."""
    text = read_text(path, encoding)
    whole = as_array(text.data, TEXT)
    return pc.ascii_trim_whitespace(pc.split_pattern(whole, "\n" if b"\n" in text.data else "\r").flatten()), text.note


def as_array(data: bytes | memoryview, kind: pa.DataType) -> pa.Array:
    """`data` as the one cell of an Arrow array, without a copy."""
    return pa.Array.from_buffers(kind, 1, [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)])


def matches(data: bytes | memoryview, pattern: str) -> bool:
    """Whether a pattern of RE2 occurs in `data`. It takes linear time, and is far faster than `re`."""
    return pc.match_substring_regex(as_array(data, pa.large_binary()), pattern)[0].as_py()


def _is_utf8(data: bytes) -> bool:
    try:
        as_array(data, TEXT).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _decoded(path: Path, data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError as error:
        raise InputError(f"{path}: unknown `encoding` {encoding!r}. Name one like utf-8, cp1250 or gbk.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not {encoding} text. Save the file as CSV UTF-8, or set `encoding` in graph.yaml."
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            start = file.peek(16)
            decompress = next((opener for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), None)
            yield file if decompress is None else decompress(file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Copy or export it again.") from error


def _unpacked(path: Path) -> bytes:
    file_bytes = path.stat().st_size
    most_bytes = limits.most_unpacked(file_bytes, limits.TABLE_BYTES)
    blocks: list[bytes] = []
    size = lines = 0
    with _opened(path) as file:
        is_plain = hasattr(file, "raw")
        if is_plain and file_bytes <= limits.ROWS:
            return file.read()
        while block := file.read(BLOCK_BYTES):
            size += len(block)
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.check_limit(str(path), size, most_bytes, "bytes or more when unpacked", "Export a part.")
            limits.check_limit(str(path), lines - 1, limits.ROWS, "rows or more", "Export a part.")
            if is_plain or size > KEPT_BYTES:
                blocks.clear()
            else:
                blocks.append(block)
    if blocks:
        return b"".join(blocks)
    with _opened(path) as file:
        return file.read(size)
