"""The entry of `nodes` for a table that lists nodes."""

from collections.abc import Collection, Sequence

from dgl_hvgae.readers import limits
from dgl_hvgae.readers.attributes.encoding import Attribute
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.entries import DraftedEntry
from dgl_hvgae.readers.drafting.profile import Entry, Profile, share_matching
from dgl_hvgae.readers.table import counted, listed
from dgl_hvgae.readers.typed_headers import typed_header

NEO4J_SEPARATOR = ";"


def draft_nodes(profile: Profile, is_both_ends: bool, taken: Collection[str], computed: Sequence[str]) -> DraftedEntry:
    """The entry, without the columns that are `taken` as edges or were `computed` from the links.

    `is_both_ends` says that triples join the table's rows, which may then be of several types.
    """
    entry, key = DraftedEntry(profile), str(profile.key)
    entry.used += taken
    type_column = _type_column(profile, is_both_ends)
    kind = f"of the types in {type_column['column']!r}" if type_column else f"of the type {profile.node_type}"
    entry.add("id", key, key, f"{counted(len(profile.table), 'node')} {kind}, with the id {key!r}")
    if computed := [name for name in computed if name not in taken]:
        entry.used += computed
        entry.lines.append(
            f"left out, as they seem computed from the links and would give those away: {listed(computed)}"
        )
    if type_column:
        entry.keys["type"] = type_column
        entry.used.append(type_column["column"])
    columns = [name for name in entry.unused() if typed_header(name).kind != "label"]
    names = [name for name in columns if words.ends_with(name, words.NAME_WORDS) and name not in profile.references]
    if names := [name for name in names if name in profile.flat_columns]:
        name = min(names, key=lambda name: words.NAME_WORDS.index(words.words(name)[-1]))
        entry.add("name", name, name, f"{name!r} is the display name")
    attributes, links = {}, []
    for column in columns:
        guess = None if words.is_id_name(column) else _attribute(profile, column)
        is_list = guess is not None and guess.kind == "list" and not type_column
        if column in profile.references or is_list or _is_foreign_key(profile, column):
            links.append(_link(entry, column, guess if is_list else None))
        elif guess is not None:
            attributes[column] = {"kind": guess.kind, **guess.options} if guess.options else guess.kind
            entry.used.append(column)
    if attributes:
        kinds = (f"{name!r} ({kind['kind'] if isinstance(kind, dict) else kind})" for name, kind in attributes.items())
        entry.lines.append(f"attributes: {', '.join(kinds)}")
    entry.keys |= {key: value for key, value in (("attributes", attributes), ("links", links)) if value}
    return entry


def _type_column(profile: Profile, is_both_ends: bool) -> Entry | None:
    if label := profile.typed_column("label"):
        is_needed = profile.cardinality(label) > 1 and typed_header(str(profile.key)).id_space is None
        return {"column": label, "separator": NEO4J_SEPARATOR} if is_needed else None
    for name in profile.columns if is_both_ends else ():
        if " ".join(word for word in words.words(name) if word not in ("node", "entity")) in words.TYPE_WORDS:
            is_flat, seen = name in profile.flat_columns, profile.distinct_values(name)
            is_type = profile.repeats(name) or share_matching(seen, "^biolink:") == 1
            if is_type and len(seen) <= limits.NODE_TYPES and not (is_flat and profile.is_missing(name).any()):
                return {"column": name, **({"separator": "|"} if share_matching(seen, r"\|") else {})}
    return None


def _attribute(profile: Profile, column: str) -> Attribute | None:
    """The guess from a column's values, unless a type suffix in its header says otherwise."""
    header, guess = typed_header(column), profile.guess(column)
    if header.is_list and header.kind == "string":
        return Attribute(column, "list", {"separator": NEO4J_SEPARATOR})
    if header.is_list or header.kind == "float_seq":
        return Attribute(column, "vector") if header.kind in ("float", "double", "float_seq") else guess
    if guess is not None and header.kind == "token_seq":
        return Attribute(column, "text")
    return Attribute(column, "category") if header.kind == "token" and profile.kind(column) == "number" else guess


def _is_foreign_key(profile: Profile, column: str) -> bool:
    """Whether a column such as `maker_id` holds ids that no table lists."""
    is_shared = profile.repeats(column) and profile.cardinality(column) > 1
    return words.ends_with(column, ("id", "ids")) and words.subject(column) != "" and is_shared


def _link(entry: DraftedEntry, column: str, as_list: Attribute | None) -> Entry:
    subject, reference = words.subject(column), entry.profile.references.get(column)
    keys, said = entry.end(column, reference, subject or column)
    if reference is None and as_list is not None:
        keys |= as_list.options
    relation = f"has_{subject}" if subject == keys["type"] else typed_header(column).name or column
    entry.lines.append(f"{column!r} is {said}: the relation {relation}")
    return {"relation": relation, **keys}
