"""The description that a folder's tables suggest, and the reasons for it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import values
from dgl_hvgae.readers.attributes.guess import guess_attribute
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.keys import Found, Reference, is_display_name, match_tables
from dgl_hvgae.readers.edge_table import UNTYPED_NODE, edge_columns
from dgl_hvgae.readers.table import counted, listed
from dgl_hvgae.readers.tables import FORMATS, format_of, read_table

Entry = dict[str, Any]


@dataclass
class Draft:
    """`base` is the folder that the graph.yaml will be in."""

    base: Path
    nodes: dict[str, Entry] = field(default_factory=dict)
    edges: list[Entry] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)

    def as_yaml(self) -> str:
        described = {key: value for key, value in (("nodes", self.nodes), ("edges", self.edges)) if value}
        return yaml.safe_dump(described, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


def draft_description(folder: Path, base: Path) -> Draft:
    """Raises InputError that names every table which cannot be read."""
    draft = Draft(base)
    tables = _read_tables(folder)
    typed = [found for found in tables if len(edge_columns(found.table) or ()) > 2]
    plain = [found for found in tables if found not in typed]
    match_tables(plain)
    for found in plain:
        if found.node_type is not None:
            _add_nodes(draft, found)
    for found in tables:
        if found in typed:
            _add_entry(draft, found, {}, "edges that name their own relations")
        elif found.node_type is None:
            _add_edges(draft, found)
    for found in plain:
        for name, reference in found.references.items():
            if reference.share is not None and reference.share < 1 and reference.node_type in draft.nodes:
                draft.nodes[reference.node_type]["unknown_ids"] = "add"
                lacking = (
                    f"{1 - reference.share:.1%} of the ids in {name!r} are not in the table of {reference.node_type}"
                )
                draft.guesses.append(f"{_label(found)}: {lacking}, and become nodes without attributes.")
    if not draft.edges and not any("links" in node for node in draft.nodes.values()):
        raise InputError(
            f"{folder}: no column seems to refer to another table. Write graph.yaml by hand; see docs/data.md."
        )
    return draft


def _read_tables(folder: Path) -> list[Found]:
    tables = []
    faults: list[str] = []
    for path, sheet in _sources(folder, faults):
        try:
            tables.append(Found(path, sheet, read_table(path, sheet=sheet)))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n  ".join([f"{counted(len(faults), 'table')} cannot be read:", *faults]))
    if not tables:
        raise InputError(f"{folder}: no tables here. Put CSV, TSV, Parquet or xlsx files in it.")
    return tables


def _sources(folder: Path, faults: list[str]) -> Iterator[tuple[Path, str | None]]:
    for path in sorted(folder.iterdir()):
        # .txt is mostly a read-me, and ~$ is a spreadsheet's lock file.
        if path.suffix.lower() not in FORMATS.keys() - {".txt"} or path.name.startswith((".", "~$")):
            continue
        sheets: Sequence[str | None] = [None]
        if format_of(path) == "workbook":
            from dgl_hvgae.readers.formats.workbook import read_sheets

            try:
                names = list(read_sheets(path))
            except InputError as error:
                faults.append(str(error))
                continue
            sheets = names if len(names) > 1 else sheets
        yield from ((path, sheet) for sheet in sheets)


def _label(found: Found) -> str:
    return found.path.name + (f", sheet {found.sheet!r}" if found.sheet else "")


def _location(draft: Draft, found: Found) -> Entry:
    path = Path(os.path.relpath(found.path.resolve(), draft.base.resolve())).as_posix()
    return {"table": path, **({"sheet": found.sheet} if found.sheet else {})}


def _matched(name: str, reference: Reference) -> str:
    how = "no table of its own" if reference.share is None else f"{reference.share:.0%} of its ids match"
    return f"{name!r} is {reference.node_type} ({how})"


def _add_nodes(draft: Draft, found: Found) -> None:
    others = [name for name in found.columns if name != found.key]
    names = [name for name in others if is_display_name(name) and name not in found.references]
    name = min(names, key=lambda own: words.NAME_WORDS.index(words.words(own)[-1]), default=None)
    attributes: Entry = {}
    links, said = [], [f"{counted(len(found.table), 'node')} of the type {found.node_type}, with the id {found.key!r}"]
    said += [f"{name!r} is the display name"] * (name is not None)
    for column in others:
        guess = None if words.is_id_name(column) else guess_attribute(found.table, column)
        reference = found.references.get(column)
        if reference is None and guess is not None and guess.kind == "list":
            reference = Reference(words.subject(column) or column, separator=guess.options.get("separator"))
        if reference is not None:
            relation = f"has_{reference.node_type}" if words.subject(column) == reference.node_type else column
            links.append({"relation": relation, **_end(column, reference)})
            said.append(f"{_matched(column, reference)}: the relation {relation}")
        elif guess is not None:
            attributes[column] = guess.kind
    said += ["attributes: " + ", ".join(f"{own!r} ({kind})" for own, kind in attributes.items())] * bool(attributes)
    entry = {**_location(draft, found), "id": found.key, "name": name, "attributes": attributes, "links": links}
    draft.nodes[str(found.node_type)] = {key: value for key, value in entry.items() if value}
    _say(draft, found, said, [found.key, name, *attributes, *(link["column"] for link in links)])


def _end(column: str, reference: Reference) -> Entry:
    separator = {"separator": reference.separator} if reference.separator else {}
    return {"type": reference.node_type, "column": column, **separator}


def _add_edges(draft: Draft, found: Found) -> None:
    weight = _column_like(found, words.WEIGHT_WORDS, ("number",))
    time = _column_like(found, words.TIME_WORDS, ("date", "number"))
    split = found.table.find("split")
    columns = [name for name in found.columns if name not in (weight, time, split)]
    is_numbered = found.key not in found.references and words.subject(str(found.key)) in ("", found.subject)
    columns = [name for name in columns if not (is_numbered and name == found.key)]
    ends = [name for name in columns if name in found.references or (words.is_id_name(name) and _repeats(found, name))]
    ends += [name for name in columns if name not in ends and _repeats(found, name) and not _is_measure(found, name)]
    ends = sorted(ends[:2], key=columns.index) if len(ends) > 1 or len(columns) != 2 else columns
    if len(ends) < 2:
        draft.guesses.append(f"{_label(found)}: not used; it lists no new type of node, and no pairs of nodes.")
        return
    source, target = (found.references.get(name, Reference(words.bare_subject(name) or UNTYPED_NODE)) for name in ends)
    relation = "_".join(words.words(found.stem)[: None if found.part is None else -1]) or "links"
    extras = {key: name for key, name in (("weight", weight), ("time", time), ("split", split)) if name}
    entry = {"relation": relation, "source": _end(ends[0], source), "target": _end(ends[1], target), **extras}
    said = [f"the relation {relation}", _matched(ends[0], source), _matched(ends[1], target)]
    _add_entry(draft, found, entry, *said, *(f"{name!r} is the {key}" for key, name in extras.items()))


def _add_entry(draft: Draft, found: Found, entry: Entry, *said: str) -> None:
    """Files named train, valid and test that are described alike become one entry, with their split."""
    location = _location(draft, found)
    part = None if found.part is None else found.part.name.lower()
    if part is not None and "split" not in entry:
        said = (*said, f"its name makes it the {part} part")
        location["table"] = {part: location["table"]}
        for other in draft.edges:
            if (
                isinstance(other["table"], dict)
                and part not in other["table"]
                and other == location | entry | {"table": other["table"]}
            ):
                other["table"] |= location["table"]
                location = {}
                break
    if location:
        draft.edges.append({**location, **entry})
    named = [value["column"] if isinstance(value, dict) else value for key, value in entry.items() if key != "relation"]
    _say(draft, found, said, named or found.columns)


def _say(draft: Draft, found: Found, said: Sequence[str], used: Sequence[str | None]) -> None:
    unused = [name for name in found.columns if name not in used]
    draft.guesses.append(
        "\n  ".join([f"{_label(found)}: {said[0]}", *said[1:], *[f"not used: {listed(unused, 20)}"] * bool(unused)])
    )


def _repeats(found: Found, name: str) -> bool:
    present = values.items(found.table, name, None)[0]
    return len(found.distinct_values(name)) < 0.95 * (~values.is_marker(present)).sum()


def _is_measure(found: Found, name: str) -> bool:
    """Numbers and dates past the first two columns are measurements, not ids."""
    guess = guess_attribute(found.table, name)
    return name not in found.columns[:2] and (guess is None or guess.kind in ("number", "date", "vector"))


def _column_like(found: Found, wanted: Sequence[str], kinds: Sequence[str]) -> str | None:
    """A column whose name has one of the `wanted` words, and whose cells are all there and of one of the `kinds`."""
    for name in found.columns:
        if name not in found.references and set(words.words(name)) & set(wanted):
            guess = guess_attribute(found.table, name)
            if guess and guess.kind in kinds and not values.is_marker(found.table.text(name)).any():
                return name
    return None
