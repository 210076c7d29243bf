"""Which two columns of a table hold the ends of its edges, and which columns describe those ends."""

from collections.abc import Sequence
from itertools import permutations

import pyarrow.compute as pc

from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.profile import Profile, are_numbers, share_matching
from dgl_hvgae.readers.edge_table import edge_columns
from dgl_hvgae.readers.table import as_mask

MOST_RELATIONS_OF_A_LOG = 30
FEW_ROWS = 20  # too few to expect an id to repeat


def declared_ends(profile: Profile) -> tuple[str, str] | None:
    """The ends that the header itself names, as Neo4j's `:START_ID` and KGX's `subject` do."""
    source, target = profile.typed_column("start_id"), profile.typed_column("end_id")
    if not (source and target) and (names := edge_columns(profile.table)):
        source, target = (profile.table.find(names[role]) for role in ("source", "target"))
        # A log may have a traffic `source` and a 0/1 `target`.
        if len(names) == 2 and actor_and_item(profile, profile.columns):
            return None
    return (source, target) if source and target else None


def actor_and_item(profile: Profile, columns: Sequence[str]) -> bool:
    """Whether the columns include both someone who acts, such as a customer, and a thing acted on."""
    return all(
        any(_is_about(profile, name, kind) for name in columns) for kind in (words.ACTOR_WORDS, words.ITEM_WORDS)
    )


def guess_ends(profile: Profile, columns: list[str], time: str | None, fixed: str | None) -> tuple[str, str] | None:
    """The source and the target among `columns`. One of them is `fixed`, if that is given."""
    candidates = [name for name in columns if name == fixed or _may_be_end(profile, name)]
    if len(candidates) < 2 and (len(profile.table) < FEW_ROWS or any(map(profile.repeats, candidates))):
        candidates = [name for name in columns if name in candidates or _is_named_end(profile, name)]
    if len(candidates) < 2 and len(columns) == 2 and not any(map(words.is_measure_name, columns)):
        candidates = columns
    if fixed is None and (pair := _mirrored_pair(profile, candidates)):
        return pair
    occasions = [name for name in candidates if _is_occasion(profile, name, time)]
    ranked = sorted(
        candidates, key=lambda name: (name == fixed, name not in occasions, *_rank(profile, name)), reverse=True
    )
    if len(ranked) < 2:
        return None
    first, *others = ranked
    # A column that the first end fixes, such as a customer's country, describes that end.
    free = [name for name in others if not profile.determines(first, name) and not _is_alias(first, name)]
    free.sort(
        key=lambda name: _is_about(profile, first, words.ACTOR_WORDS) and _is_about(profile, name, words.ACTOR_WORDS)
    )
    source, target = sorted((first, (free or others)[0]), key=columns.index)

    def acts(name: str) -> tuple[bool, bool]:
        is_fixed = any(profile.determines(occasion, name) for occasion in occasions)  # an invoice has one customer
        return _is_about(profile, name, words.ACTOR_WORDS), is_fixed and not _is_about(profile, name, words.ITEM_WORDS)

    return (target, source) if acts(target) > acts(source) else (source, target)


def _is_about(profile: Profile, name: str, kind: tuple[str, ...]) -> bool:
    tables = profile.references[name].tables if name in profile.references else ()
    return words.is_about(name, kind) or any(words.ends_with(str(table.node_type), kind) for table in tables)


def _is_named_end(profile: Profile, name: str) -> bool:
    is_known = words.is_about(name, (*words.ACTOR_WORDS, *words.ITEM_WORDS, *words.PEER_WORDS))
    return name in profile.references or is_known or (words.is_id_name(name) and not profile.is_id_of_rows(name))


def _may_be_end(profile: Profile, name: str) -> bool:
    if name in profile.references or words.is_about(name, (*words.ACTOR_WORDS, *words.ITEM_WORDS)):
        return True
    if not profile.repeats(name) or words.is_measure_name(name):
        return False
    if words.is_id_name(name) or profile.kind(name) in ("category", "list", "text"):
        return True
    # Whole numbers under any other name are ids only in the first two columns, or if there are many.
    seen = profile.distinct_values(name)
    is_early = name in profile.columns[:2] or (len(seen) > 100 and not words.has_word(name, words.AMOUNT_WORDS))
    return (
        profile.kind(name) not in ("date", "vector") and is_early and share_matching(seen, r"^-?\d*[.,]\d*[1-9]") == 0
    )


def _rank(profile: Profile, name: str) -> tuple[int, ...]:
    """How much a column looks like an end, by criteria in falling order of importance."""
    is_id = words.is_id_name(name) and not words.ends_with(name, ("ids",))
    return (
        _is_about(profile, name, (*words.ACTOR_WORDS, *words.ITEM_WORDS)),
        name in profile.references,
        is_id,
        not words.ends_with(name, words.NAME_WORDS),
        is_id or name in profile.columns[:2] or profile.kind(name) != "number",
        profile.cardinality(name),
    )


def _is_alias(name: str, other: str) -> bool:
    """Whether two columns give the same nodes, as `product_id` and `product_name` do."""
    return words.node_type(name) == words.node_type(other) != "" and not words.has_word(other, words.END_WORDS)


def _is_occasion(profile: Profile, name: str, time: str | None) -> bool:
    """Whether a column numbers occasions, such as invoices, each of which has one time."""
    if _is_about(profile, name, (*words.ACTOR_WORDS, *words.ITEM_WORDS)):
        return False
    return words.is_about(name, words.OCCASION_WORDS) or (time is not None and profile.determines(name, time))


def _mirrored_pair(profile: Profile, candidates: list[str]) -> tuple[str, str] | None:
    """Two columns like `from_user` and `to_user`, or `head_id` and `tail_id`."""
    for source, target in permutations(candidates, 2):
        if words.has_word(source, words.SOURCE_WORDS) and words.has_word(target, words.TARGET_WORDS):
            is_plain = source in profile.columns[:2] or not words.bare_subject(source)
            is_id = _is_named_end(profile, source) or (is_plain and not actor_and_item(profile, candidates))
            if words.bare_subject(source) == words.bare_subject(target) and is_id:
                return source, target
    return None


def share_a_type(profile: Profile, source: str, target: str) -> bool:
    """Whether two ends with different names, such as `user` and `friend`, hold one kind of node."""
    sources, targets = profile.distinct_values(source), profile.distinct_values(target)
    shared = as_mask(pc.is_in(sources, targets)).sum() / max(min(len(sources), len(targets)), 1)
    if any(words.is_about(name, words.PEER_WORDS) for name in (source, target)):
        return bool(shared > 0)
    # Numbers match by chance.
    return bool(shared > 0.5) and not are_numbers(sources) and not actor_and_item(profile, (source, target))


def find_relation_column(profile: Profile, columns: list[str]) -> str | None:
    """A column that names each row's relation."""
    declared = (edge_columns(profile.table) or {}).get("relation")
    if named := profile.typed_column("type") or profile.table.find(declared or "predicate"):
        return named
    for name in columns:
        parts = [word for word in words.words(name) if word not in ("type", "name", "kind", "edge", "link")]
        is_relation = words.subject(" ".join(parts)) in words.RELATION_WORDS
        is_event = " ".join(parts) in words.EVENT_WORDS if parts else words.ends_with(name, ("type",))
        is_log = is_event and 1 < profile.cardinality(name) <= MOST_RELATIONS_OF_A_LOG
        if (is_relation or is_log) and profile.repeats(name):
            return name
    return None


def find_type_column(profile: Profile, end: str) -> str | None:
    """The column that gives an end's node type, as `src_type` does for `src_id`."""
    side = [word for word in words.words(end) if word not in words.ID_WORDS]
    if not side or not set(side) <= {*words.END_WORDS, "subject", "object", "x", "y"}:
        return None
    names = [name for name in profile.flat_columns if words.words(name)[:-1] == side]
    return next((name for name in names if words.ends_with(name, ("type", "kind", "category"))), None)


def find_name_column(profile: Profile, end: str, columns: list[str]) -> str | None:
    """A column of display names for an end: words that go with its ids, one to one."""
    found = []
    for name in columns:
        is_name = words.ends_with(name, words.NAME_WORDS)
        if words.is_id_name(name) or not (is_name or profile.kind(name) in ("category", "text")):
            continue
        is_as_varied = profile.cardinality(name) > 0.8 * profile.cardinality(end)
        is_one_to_one = is_as_varied and profile.determines(end, name, 0.9)
        if is_one_to_one or (is_name and _is_alias(end, name)):
            found.append((not is_name, columns.index(name), name))
    return min(found)[2] if found else None
