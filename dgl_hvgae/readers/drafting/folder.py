"""Reads a folder's tables, and takes files that differ only by a number or a part of a split as one table."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.headerless import column_names
from dgl_hvgae.readers.drafting.profile import Entry, Profile
from dgl_hvgae.readers.edge_rows import PART_NAMES
from dgl_hvgae.readers.edge_table import HEADER_WORDS
from dgl_hvgae.readers.formats.header import MissingHeaderError
from dgl_hvgae.readers.formats.parts import joined_parts, part_files
from dgl_hvgae.readers.table import Table, column_key, counted, listed
from dgl_hvgae.readers.tables import NO_TABLE, NoRowsError, format_of, read_table, table_paths

# RecBole names all files of a dataset alike, and tells them apart by suffix.
RECBOLE_STEMS = {"inter": "interactions", "user": "user", "item": "item", "kg": "kg", "link": "link", "net": "net"}


def read_folder(folder: Path, guesses: list[str]) -> list[Profile]:
    """The folder's tables. Raises InputError that names every one which cannot be read."""
    faults: list[str] = []
    groups = defaultdict(list)
    paths = table_paths(folder)
    others = sorted({path for path in folder.iterdir() if path.is_file() and not NO_TABLE.search(path.name)} - {*paths})
    guesses += [f"{path.name}: not used; it does not look like a table." for path in others]
    for path in paths:
        try:
            for piece in _pieces(path, guesses):
                names = tuple(sorted(map(column_key, piece.table.names)))
                groups[_shared_stem(piece.stem), names, "sheet" in piece.locations[0]].append(piece)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n  ".join([f"{counted(len(faults), 'table')} cannot be read:", *faults]))
    if not groups:
        problem = f"{folder}: no tables here. Put CSV, TSV, Parquet, JSON lines or xlsx files in it."
        raise InputError("\n  ".join([problem, *guesses]))
    return [_with_column_names(_joined(pieces)) for pieces in groups.values()]


def _pieces(path: Path, guesses: list[str]) -> Iterator[Profile]:
    sheets: Sequence[str | None] = [None]
    if path.is_file() and format_of(path) == "workbook":
        from dgl_hvgae.readers.formats.workbook import read_sheets

        sheets = names if len(names := list(read_sheets(path))) > 1 else sheets
    for sheet in sheets:
        label, location = path.name, dict[str, object](table=path)
        if sheet is not None:
            label, location["sheet"] = f"{label}, sheet {sheet!r}", sheet
        try:
            table = read_table(path, likely_columns=HEADER_WORDS, sheet=sheet)
        except MissingHeaderError as error:
            location["columns"] = numbered = [f"column_{at + 1}" for at in range(error.width)]
            table = read_table(path, numbered, sheet=sheet, has_header=False)
        except NoRowsError:
            guesses.append(f"{label}: not used; it has no rows.")
            continue
        yield Profile(label, sheet or _stem(path), table, [location])


def _stem(path: Path) -> str:
    first, *suffixes = path.name.split(".")
    kind = next((RECBOLE_STEMS[suffix] for suffix in suffixes if suffix in RECBOLE_STEMS), first)
    return " ".join([kind, *(suffix for suffix in suffixes if suffix in PART_NAMES)])


def _part(stem: str) -> str | None:
    """The side of a split that a name like likes_test or test_likes stands for."""
    parts = words.words(stem)
    return next((PART_NAMES[word].name.lower() for word in (*parts[-1:], *parts[:1]) if word in PART_NAMES), None)


def _shared_stem(stem: str) -> str:
    """A name without the words that number a piece or name a part of a split."""
    kept = (
        word
        for before, word in pairwise(["", *words.words(stem)])
        if word not in PART_NAMES and (before in words.LAYER_WORDS or not word.isdigit())
    )
    return " ".join(kept)


def _joined(pieces: list[Profile]) -> Profile:
    first, parts = pieces[0], [_part(piece.stem) for piece in pieces]
    if len(pieces) == 1:
        return first
    label = listed([piece.label for piece in pieces], 4).replace("'", "")
    table = joined_parts(label, [piece.table for piece in pieces], may_lack_columns=False)
    locations, remarks = [piece.locations[0] for piece in pieces], ["read as one table, as their columns are the same"]
    paths = [location["table"] for location in locations]
    if len(set(parts)) > 1:
        remarks = ["their names give the split"]
        locations = [
            {**piece, "table": {part or "train": piece["table"]}} for part, piece in zip(parts, locations, strict=True)
        ]
        if "sheet" not in locations[0] and len(merged := _merged(locations)) == len(pieces):
            locations = [{**locations[0], "table": merged}]
    elif "sheet" not in locations[0] and part_files(pattern := _glob(paths)) == paths:
        locations = [{**locations[0], "table": pattern}]
    return Profile(label, _shared_stem(first.stem), table, locations, remarks)


def _merged(locations: list[Entry]) -> dict[str, Path]:
    paths = {part: path for location in locations for part, path in location["table"].items()}
    return dict(sorted(paths.items(), key=lambda item: PART_NAMES[item[0]]))


def _glob(paths: list[Path]) -> Path:
    """The pattern of what the names start and end with, apart from digits, so that next year's file matches too."""
    start = _common_start([path.name for path in paths])
    end = _common_start([path.name[len(start) :][::-1] for path in paths])[::-1]
    return paths[0].with_name(f"{glob.escape(start)}*{glob.escape(end)}")


def _common_start(names: list[str]) -> str:
    agreed = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in agreed).rstrip("0123456789")


def _with_column_names(profile: Profile) -> Profile:
    if "columns" not in profile.locations[0]:
        return profile
    names = column_names(profile)
    table: Table = replace(profile.table, cells=profile.table.cells.rename_columns(names))
    locations = [{**location, "columns": list(names)} for location in profile.locations]
    remark = f"it has no header, so its columns are taken to be {', '.join(names)}"
    return Profile(profile.label, profile.stem, table, locations, [*profile.remarks, remark])
