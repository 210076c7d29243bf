"""Names for the columns of a file that has no header, guessed from their values and from the file's name."""

import numpy as np
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.feedback import binary_positives, looks_like_ratings
from dgl_hvgae.readers.drafting.measures import is_time
from dgl_hvgae.readers.drafting.profile import Profile, are_numbers, share_matching
from dgl_hvgae.readers.edge_table import TRIPLES
from dgl_hvgae.readers.table import as_mask, distinct, joined
from dgl_hvgae.readers.triples import refuse_other_than_triples


def column_names(profile: Profile) -> list[str]:
    """A name for each column. One whose meaning cannot be guessed keeps its numbered name."""
    columns = profile.columns
    if _lists_nodes(profile):
        title = next((name for name in columns[1:] if profile.kind(name) == "text"), None)
        names = {columns[0]: f"{profile.subject}_id", **({title: "name"} if title else {})}
    elif _are_triples(profile):
        return list(TRIPLES[1])
    else:
        names = _edge_columns(profile)
    return [names.get(name, name) for name in columns]


def _lists_nodes(profile: Profile) -> bool:
    """Distinct ids, followed by nothing or by words. A second column of codes makes them pairs."""
    first, *others = profile.columns
    if profile.repeats(first) or _types_in_name(profile.stem):
        return False
    is_named = words.ends_with(profile.subject, (*words.ACTOR_WORDS, *words.ITEM_WORDS, "node", "entity"))
    return is_named or not others or share_matching(profile.distinct_values(others[0]), r"\pL.*\s|^\PN*$") > 0.5


def _are_triples(profile: Profile) -> bool:
    if len(profile.columns) != len(TRIPLES[1]) or any(profile.kind(name) == "date" for name in profile.columns):
        return False
    try:
        refuse_other_than_triples(profile.table, is_part=False)
    except InputError:
        return False
    return True


def _edge_columns(profile: Profile) -> dict[str, str]:
    columns = profile.columns
    times = [
        name for at, name in enumerate(columns) if is_time(profile, name) and (at > 1 or profile.kind(name) == "date")
    ]
    ends, names = [name for name in columns if name not in times][:2], dict.fromkeys(times[:1], "time")
    if len(ends) < 2:
        return {}
    others = [name for name in columns if name not in (*ends, *times) and not profile.determines(ends[1], name, 1, 100)]
    measure = next((name for name in others if profile.kind(name) == "number" or binary_positives(profile, name)), None)
    if measure is not None:
        is_rating = looks_like_ratings(profile, measure) or words.has_word(profile.stem, words.RATING_WORDS)
        if binary_positives(profile, measure):
            names[measure] = "label"
        elif is_rating:
            names[measure] = "rating"
        elif (numbers := profile.numbers(measure)) is not None and not np.any(numbers == 0):
            names[measure] = "weight"  # a code counted from 0 would make known negatives of its first value
    types = _types_in_name(profile.stem)
    if types is None:
        is_bipartite = "rating" in names.values() or _is_bipartite(profile, *ends)
        types = ("user", "item") if is_bipartite else ("source", "target")
    elif types[0] == types[1]:
        types = (f"source_{types[0]}", f"target_{types[1]}")
    return names | dict(zip(ends, types, strict=True))


def _types_in_name(stem: str) -> tuple[str, str] | None:
    """The two ends that a name like user_artists spells out."""
    known = [word for word in map(words.singular, words.words(stem)) if word in (*words.ACTOR_WORDS, *words.ITEM_WORDS)]
    return (known[0], known[1]) if len(known) == 2 else None


def _is_bipartite(profile: Profile, source: str, target: str) -> bool:
    """Whether two columns hold different kinds of node, even if both are numbered from 1.

    Separately numbered users and items meet their own number about as often as chance has it, and a node hardly ever
    links to itself. Links that are returned show one kind of node.
    """
    sources, targets = profile.distinct_values(source), profile.distinct_values(target)
    shared = as_mask(pc.is_in(sources, targets)).sum()
    if shared <= 0.05 * min(len(sources), len(targets)) or not are_numbers(sources):
        return bool(shared <= 0.05 * min(len(sources), len(targets)))
    ids, codes = distinct(joined(profile.table.text(name) for name in (source, target)))
    first, second = codes.reshape(2, -1).astype(np.int64)
    expected = np.bincount(first, minlength=len(ids)) @ np.bincount(second, minlength=len(ids)) / len(first)
    is_returned = np.isin(second * len(ids) + first, first * len(ids) + second)[first != second]
    return bool(np.count_nonzero(first == second) > expected / 4 and is_returned.sum() < 0.3 * len(is_returned))
