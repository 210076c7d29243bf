"""Which tables list nodes, and which columns refer to them."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.lookalikes import as_seen
from dgl_hvgae.readers.attributes.guess import LIST_SEPARATORS
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.ends import actor_and_item, declared_ends
from dgl_hvgae.readers.drafting.profile import Profile, Reference, are_numbers
from dgl_hvgae.readers.table import as_mask
from dgl_hvgae.readers.typed_headers import typed_header

LEAST_MATCH = 0.8
LEAST_MATCH_BY_NAME = 0.3
UNRELATED, RELATED, SAME = range(3)  # how a column's name agrees with a type's


def match_tables(profiles: Sequence[Profile], edge_tables: Collection[Profile]) -> None:
    """Set each table's `node_type` and `references`. `edge_tables` list nodes only if other tables refer to them."""
    keyed = [profile for profile in profiles if _may_list_nodes(profile)]
    # Of two tables with the same ids, the one that is named after them, or else the longer, lists the nodes.
    keyed.sort(key=lambda profile: (words.subject(str(profile.key)) not in ("", profile.subject), -len(profile.table)))
    owners: list[Profile] = []
    for profile in keyed:
        key = str(profile.key)
        is_declared = profile.is_id_of_rows(key) or key == profile.typed_column("id")
        if is_declared or not (_reference(profile, key, owners) or words.has_word(key, words.END_WORDS)):
            profile.node_type = _unused_name(_type_name(profile, key), owners)
            owners.append(profile)
    for profile in profiles:
        ends = declared_ends(profile) or ()
        for name in profile.columns:
            if profile.node_type is None or name != profile.key:
                reference = _declared_reference(profile, name, owners) if name in ends else None
                if reference := reference or _reference(profile, name, owners):
                    profile.references[name] = reference
    referred = {table for profile in profiles for found in profile.references.values() for table in found.tables}
    for profile in owners:
        if profile not in referred and (profile in edge_tables or _lists_edges(profile, is_alone=len(profiles) == 1)):
            profile.node_type = None


def _may_list_nodes(profile: Profile) -> bool:
    is_whole = len(profile.locations) == 1 and not isinstance(profile.locations[0]["table"], dict)
    if not is_whole or declared_ends(profile) or profile.key is None:
        return False
    is_pairs = len(profile.columns) == 2 and all(map(words.is_id_name, profile.columns))
    return not (is_pairs or "columns" in profile.locations[0]) or profile.is_id_of_rows(profile.key)


def _type_name(profile: Profile, key: str) -> str:
    if id_space := typed_header(key).id_space:
        return id_space
    if (label := profile.typed_column("label")) and profile.cardinality(label) == 1:
        return profile.distinct_values(label, ";")[0].as_py()
    is_code = "_".join(words.words(key)) in words.CODES
    is_known = profile.subject.endswith(words.subject(key)) if is_code else words.is_id_name(key)
    return (words.subject(key) if is_known else "") or profile.subject


def _unused_name(name: str, owners: Sequence[Profile]) -> str:
    while any(owner.node_type == name for owner in owners):
        name += "_"
    return name


def _lists_edges(profile: Profile, is_alone: bool) -> bool:
    """Whether a key that nothing refers to only numbers the rows of a table of edges, or is one of its ends."""
    key = str(profile.key)
    if key == profile.typed_column("id"):
        return False
    others = [name for name in profile.columns if name != key]
    ends = [name for name in others if name in profile.references or words.is_id_name(name)]
    is_named = any(words.ends_with(name, words.NAME_WORDS) for name in others)
    is_occasion = words.ends_with(str(profile.node_type), words.OCCASION_WORDS)
    if actor_and_item(profile, others if is_named or profile.is_id_of_rows(key) else profile.columns):
        return True
    has_lists = any(profile.kind(name) == "list" for name in others)
    return (
        (len(ends) == 2 and not is_named) or (is_occasion and len(ends) > 1) or (is_alone and not (ends or has_lists))
    )


def _declared_reference(profile: Profile, name: str, owners: Sequence[Profile]) -> Reference | None:
    """The tables of an end's id space. Without one, Neo4j and KGX look for an id among all nodes."""
    seen, id_space = as_seen(profile.distinct_values(name)), typed_header(name).id_space
    if typed_header(name).kind:
        tables = [owner for owner in owners if typed_header(str(owner.key))[1::2] == ("id", id_space)]
    else:
        tables = [] if are_numbers(seen) else list(owners)
    found = {table: as_mask(pc.is_in(seen, table.ids)) for table in tables}
    tables = [table for table in tables if found[table].any()]
    if not tables or np.sum([found[table] for table in tables], axis=0).max() > 1:
        return None
    share = float(np.any([found[table] for table in tables], axis=0).mean())
    return Reference(tuple(tables), share) if share >= LEAST_MATCH_BY_NAME else None


def _reference(profile: Profile, name: str, owners: Sequence[Profile]) -> Reference | None:
    """The node table that has most of a column's values. Numbers match by chance, so their name must agree too."""
    if typed_header(name).kind in ("label", "type") or not len(seen := profile.examples(name)):
        return None
    if are_numbers(seen):
        owners = [owner for owner in owners if _name_agreement(name, owner, is_same_table=owner is profile)]
    if not owners:
        return None
    seen = profile.distinct_values(name)
    separator = _separator(seen) if name in profile.flat_columns else None
    seen = as_seen(profile.distinct_values(name, separator) if separator else seen)
    is_numeric, matches = are_numbers(seen), {}
    for owner in owners:
        if owner is profile and _repeats_key(profile, name):
            continue
        agreement = _name_agreement(name, owner, is_same_table=owner is profile)
        if len(seen) and (agreement or not is_numeric):
            share = float(as_mask(pc.is_in(seen, owner.ids)).mean())
            if share >= (LEAST_MATCH_BY_NAME if agreement == SAME else 1 if is_numeric else LEAST_MATCH):
                matches[owner] = (agreement, share, -len(owner.ids))
    best = max(matches, key=matches.__getitem__, default=None)
    return None if best is None else Reference((best,), matches[best][1], separator)


def _repeats_key(profile: Profile, name: str) -> bool:
    """Whether a column mostly holds its row's id again, as a name does where there is no better one."""
    if name not in profile.flat_columns:
        return False
    return bool(as_mask(pc.equal(profile.table.text(name), profile.table.text(str(profile.key)))).mean() > 0.5)


def _separator(seen: pa.Array) -> str | None:
    return next((mark for mark in LIST_SEPARATORS if as_mask(pc.match_substring(seen, mark)).mean() > 0.1), None)


def _name_agreement(name: str, owner: Profile, is_same_table: bool) -> int:
    parts, subject, node_type = words.words(name), words.bare_subject(name), str(owner.node_type).lower()
    is_key = words.subject(name) != "" and parts == words.words(str(owner.key))
    if subject in (node_type, owner.subject) or words.subject(name).endswith(f"_{node_type}") or is_key:
        return SAME
    if is_same_table:
        return RELATED if words.has_word(name, words.SELF_REFERENCE_WORDS) else UNRELATED
    is_actor = words.ends_with(node_type, words.ACTOR_WORDS)
    is_generic = subject in ("user", *words.PEER_WORDS) if is_actor else subject == "item"
    is_end = bool(parts) and not subject and not words.is_id_name(parts[0])
    is_short = any(len(word) >= 4 and node_type.startswith(word) and word != node_type for word in parts)
    return RELATED if is_generic or is_end or is_short else UNRELATED
