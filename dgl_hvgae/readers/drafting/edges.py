"""The entry of `edges` for a table whose rows join two nodes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Mask
from dgl_hvgae.readers import values
from dgl_hvgae.readers.drafting import ends, words
from dgl_hvgae.readers.drafting.entries import DraftedEntry
from dgl_hvgae.readers.drafting.feedback import find_feedback
from dgl_hvgae.readers.drafting.measures import find_time, find_weight
from dgl_hvgae.readers.drafting.profile import Entry, Profile, share_matching
from dgl_hvgae.readers.edge_table import COLUMNS, UNNAMED_RELATION, UNTYPED_NODE, edge_columns
from dgl_hvgae.readers.table import as_mask, counted, is_blank, listed
from dgl_hvgae.readers.typed_headers import find_column, typed_header

FEW_BLANKS = 0.01
ROLES = ("source", "target")
SURE_MARKERS = ("null", "\\n", "n/a", "#n/a", "<na>")  # `NA` and `None` may also be the names of things


class Place(NamedTuple):
    """A column of a table of edges. With `through`, it is a key of that table, whose `looked_up` is meant."""

    column: str
    through: Profile | None = None
    looked_up: str = ""


Wanted = tuple[Place | None, Place | None]


def locate(profile: Profile, name: str) -> Place | None:
    """The column that the user named, in this table or in one that it refers to. Without a header, by its number."""
    if "columns" in profile.locations[0] and name.isdigit() and 0 < int(name) <= len(profile.table.names):
        return Place(profile.table.names[int(name) - 1])
    if column := find_column(profile.table, name):
        return Place(column)
    for key, reference in profile.references.items():
        if reference.tables[0] is not profile and (column := find_column(reference.tables[0].table, name)):
            return Place(key) if column == reference.tables[0].key else Place(key, reference.tables[0], column)
    return None


def is_edge_table(profile: Profile) -> bool:
    """Whether the table's columns name the types and relations of its edges themselves."""
    return len(edge_columns(profile.table) or ()) == len(COLUMNS)


def draft_edges(profile: Profile, wanted: Wanted = (None, None)) -> DraftedEntry | None:
    """The entry, or None if no two columns look like ends. `wanted` holds the source and target that the user named."""
    entry = DraftedEntry(profile)
    relation_column = ends.find_relation_column(profile, profile.flat_columns)
    if is_edge_table(profile) and not any(wanted):
        entry.used += filter(None, map(profile.table.find, COLUMNS))
        entry.lines.append("edges that name their types and relations")
        places = [Place(name) for name in ends.declared_ends(profile) or ()]
    else:
        places = _places(profile, wanted, relation_column)
        if not places:
            return None
        _add_relation(entry, None if relation_column in [place.column for place in places] else relation_column)
        _add_ends(entry, places)
    if places:
        has_ids = np.ones(len(profile.table), bool)
        for place in places:
            lacks_id = _skip_blank_ids(entry, place.through or profile, place.looked_up or place.column)
            has_ids &= True if place.through else ~lacks_id
        _add_measures(entry, profile.where(has_ids), places)
    return entry


def _places(profile: Profile, wanted: Wanted, relation_column: str | None) -> list[Place]:
    source, target = wanted
    if source and target:
        return [source, target]
    fixed = source or target
    pair = None if fixed else ends.declared_ends(profile)
    if pair is None:
        time = find_time(profile, profile.flat_columns)
        feedback = find_feedback(profile, profile.flat_columns)
        measures = (time, relation_column, profile.table.find("split"), feedback and feedback.rule["column"])
        columns = [name for name in profile.columns if name not in measures or (fixed and name == fixed.column)]
        pair = ends.guess_ends(profile, columns, time, fixed.column if fixed else None)
    if pair is None:
        return []
    if fixed:
        name = next(name for name in pair if name != fixed.column)
        other = _through_occasion(profile, name) if target else Place(name)
        return [fixed, other] if source else [other, fixed]
    for first, second in (pair, pair[::-1]):
        if (place := _through_occasion(profile, first)).through and words.is_about(second, words.ITEM_WORDS):
            return [place, Place(second)]
    return [Place(name) for name in pair]


def _through_occasion(profile: Profile, name: str) -> Place:
    """In place of an order, the customer whom the table of orders gives it."""
    for table in profile.references[name].tables if name in profile.references else ():
        actors = [column for column in table.flat_columns if words.is_about(column, words.ACTOR_WORDS)]
        actors = sorted((column for column in actors if table.repeats(column)), key=words.is_id_name, reverse=True)
        if words.ends_with(str(table.node_type), words.OCCASION_WORDS) and actors:
            return Place(name, table, actors[0])
    return Place(name)


def _add_relation(entry: DraftedEntry, column: str | None) -> None:
    profile = entry.profile
    if column is None or find_feedback(profile, [column]):
        entry.keys["relation"] = "_".join(words.words(profile.stem)) or UNNAMED_RELATION
        entry.lines.append(f"the relation {entry.keys['relation']}")
    else:
        names = profile.distinct_values(column).to_pylist()
        line = f"{counted(len(names), 'relation')}, named in {column!r}: {listed(names, 4)}"
        entry.add("relation", {"column": column}, column, line)


def _add_ends(entry: DraftedEntry, places: list[Place]) -> None:
    profile = entry.profile
    columns = [place.looked_up or place.column for place in places]
    references = [(place.through or profile).references.get(name) for place, name in zip(places, columns, strict=True)]
    # RecBole's knowledge graph joins the entities that its .link file pairs with items.
    types = [words.node_type(name) or ("entity" if profile.stem == "kg" else UNTYPED_NODE) for name in columns]
    if tuple(columns) == ends.declared_ends(profile):
        types = [typed_header(name).id_space or UNTYPED_NODE for name in columns]
    elif not any(place.through for place in places) and ends.share_a_type(profile, *columns):
        known = [reference.tables[0].node_type for reference in references if reference]
        known += [name for name in types if not words.ends_with(name, words.PEER_WORDS)]
        types = [str((*known, UNTYPED_NODE)[0])] * 2
    elif types.count(UNTYPED_NODE) == 1:  # a drug's `target`
        types = [words.node_type(name) or words.subject(name) or UNTYPED_NODE for name in columns]
    entry.used += [place.column for place in places]
    for role, place, name, reference, node_type in zip(ROLES, places, columns, references, types, strict=True):
        keys, said = entry.end(name, reference, node_type)
        if place.through:
            keys |= {"column": place.column, "lookup": _lookup(place.through, name)}
            said = f"{said}, by way of {place.column!r} in {place.through.label}"
        elif reference is None:
            if type_column := ends.find_type_column(profile, name):
                keys["type"], said = {"column": type_column}, f"of the type in {type_column!r}"
                entry.used.append(type_column)
            if display := ends.find_name_column(profile, name, _unused_flat(entry)):
                keys["name"], said = display, f"{said}, with the display name {display!r}"
                entry.used.append(display)
        entry.add(role, keys, name, f"the {role} {name!r} is {said}")


def _lookup(table: Profile, column: str) -> Entry:
    return {**table.locations[0], "key": table.key, "column": column}


def _unused_flat(entry: DraftedEntry) -> list[str]:
    return [name for name in entry.unused() if name in entry.profile.flat_columns]


def _add_measures(entry: DraftedEntry, rows: Profile, places: list[Place]) -> None:
    """Draft the weight, the `positive` rule, the time and the split from the `rows` that have both ids."""
    relation = entry.keys.get("relation")
    # In a table of several relations, a blank cell is mostly that of a relation without such values.
    has_several = not isinstance(relation, str)
    if isinstance(relation, dict):
        _skip_blank(entry, rows, relation["column"])
    # A number that the target fixes, such as a film's mean rating, is not about the link.
    amounts = [
        name
        for name in _unused_flat(entry)
        if name in ("weight", "label") or not rows.determines(places[1].column, name, 1, 100)
    ]
    if feedback := find_feedback(rows, amounts):
        rated, labels = feedback.rule["column"], feedback.rule.get("in")
        amounts.remove(rated)
        if feedback.is_weight:
            entry.add("weight", rated, rated, f"{rated!r} is the weight")
        entry.add("positive", feedback.rule, rated, feedback.reason)
        if labels and "" not in labels and rows.is_missing(rated).any():
            if has_several:
                labels.append("")
            else:
                _skip_blank(entry, rows, rated)
    if "weight" not in entry.keys and (weight := find_weight(rows, amounts, has_several)):
        _add_weight(entry, rows, weight, has_several)
    if time := find_time(rows, _unused_flat(entry), has_several):
        entry.add("time", time, time, f"{time!r} is the time")
        if not has_several:
            _skip_blank(entry, rows, time)
    elif (orders := places[0].through) and (time := find_time(orders, orders.flat_columns)):
        keys = {"column": places[0].column, "lookup": _lookup(orders, time)}
        entry.add("time", keys, places[0].column, f"{time!r} in {orders.label} is the time")
        _skip_blank(entry, orders, time)
    if (split := rows.table.find("split")) and not isinstance(rows.locations[0]["table"], dict):
        entry.add("split", split, split, f"{split!r} is the split")


def _add_weight(entry: DraftedEntry, rows: Profile, name: str, has_several: bool) -> None:
    numbers = rows.numbers(name)
    returns = 0 if numbers is None else np.count_nonzero(numbers <= 0)
    if not (has_several or returns or rows.is_missing(name).mean() <= FEW_BLANKS):
        return  # the links of the blank rows are worth more than the weights of the others
    entry.add("weight", name, name, f"{name!r} is the weight")
    if returns:
        entry.lines.append(
            f"it is 0 or less in {counted(returns, 'row')}: a return takes back its amount, and a pair with nothing "
            "left is a known negative, not a link"
        )
    if not has_several:
        _skip_blank(entry, rows, name)


def _skip_blank_ids(entry: DraftedEntry, profile: Profile, name: str) -> Mask:
    """Skip the rows that have no id in a column. Returns which they are."""
    if name not in profile.flat_columns:
        return np.zeros(len(profile.table), bool)
    text, markers = profile.table.text(name), _id_markers(profile, name)
    lacks_id = is_blank(text) | as_mask(pc.is_in(text, pa.array(markers, text.type)))
    _skip(entry, name, lacks_id, f"blank or {listed(markers)}" if markers else "blank")
    if markers:
        entry.keys["missing"] = sorted({*entry.keys.get("missing", ()), *markers})
    return lacks_id


def _skip_blank(entry: DraftedEntry, profile: Profile, name: str) -> None:
    _skip(entry, name, profile.is_missing(name), "blank")


def _skip(entry: DraftedEntry, name: str, is_skipped: Mask, what: str) -> None:
    if count := np.count_nonzero(is_skipped):
        entry.keys.setdefault("skip_blank", []).append(name)
        entry.lines.append(
            f"{name!r} is {what} in {counted(count, 'row')} ({is_skipped.mean():.1%}), which will be skipped"
        )


def _id_markers(profile: Profile, name: str) -> list[str]:
    """The cells, such as NULL, that stand for a missing id in a column."""
    seen = profile.table.text(name).unique()
    is_coded = share_matching(profile.distinct_values(name), r"\d") == 1
    markers = seen.filter(values.is_marker(seen) & ~is_blank(seen)).to_pylist()
    return [marker for marker in markers if is_coded or marker.strip().lower() in SURE_MARKERS]
