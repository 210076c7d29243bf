"""The `positive` rule for a column of ratings, or of labels such as like and dislike."""

import math
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.profile import Entry, Profile
from dgl_hvgae.readers.positive import as_labels
from dgl_hvgae.readers.table import counted, listed

# These mean approval whatever their column is called. A flag does only under a name such as `liked`.
LIKES = {"like", "liked", "love", "loved", "upvote", "thumbs_up", "thumbs up", "recommended"}
DISLIKES = {"dislike", "disliked", "hate", "hated", "downvote", "thumbs_down", "thumbs down", "not recommended"}
TRUE_FLAGS = {"1", "true", "t", "yes", "y", "up", "positive", "pos", "+", "good"}
FALSE_FLAGS = {"0", "-1", "false", "f", "no", "n", "down", "negative", "neg", "-", "bad"}
NEUTRAL = {"neutral", "meh"}
USUAL_TOPS = (1, 5, 10, 100)
MOST_STEPS = 21


class Feedback(NamedTuple):
    rule: Entry
    reason: str
    is_weight: bool = False  # whether the column can also be the weight


def find_feedback(profile: Profile, columns: list[str]) -> Feedback | None:
    """The rule for the first of `columns` that says whether a row is liked."""
    for name in columns:
        if words.words(name) == ["negated"] and (flags := _labels(profile, name)) & TRUE_FLAGS:
            rule = {"column": name, "in": [*sorted(flags - TRUE_FLAGS), ""]}
            return Feedback(rule, f"the rows that {name!r} marks are known negatives")
    for name in columns:
        is_named = _is_rating_name(name) or words.ends_with(name, words.LABEL_WORDS)
        if (liked := binary_positives(profile, name)) and (is_named or LIKES.issuperset(liked)):
            reason = f"rows whose {name!r} is {listed(liked)} are links, and the others are known negatives"
            return Feedback({"column": name, "in": liked}, reason)
        may_be_rating = words.ends_with(name, ("score", "grade", "rate", "vote")) and looks_like_ratings(profile, name)
        if (_is_rating_name(name) or may_be_rating) and (ratings := profile.numbers(name)) is not None:
            return _rating_rule(name, ratings)
    return None


def binary_positives(profile: Profile, name: str) -> list[str]:
    """The approving values of a column that holds only approving and disapproving ones, and some of each."""
    if len(profile.examples(name)) > MOST_STEPS:
        return []
    labels = _labels(profile, name)
    liked, disliked = labels & (LIKES | TRUE_FLAGS), labels & (DISLIKES | FALSE_FLAGS)
    return sorted(liked) if disliked and labels <= liked | disliked | NEUTRAL else []


def looks_like_ratings(profile: Profile, name: str) -> bool:
    """Whether a column holds steps up to 5 or 10 that, unlike counts, do not grow ever rarer from the lowest on."""
    if len(profile.examples(name)) > MOST_STEPS or (numbers := profile.numbers(name)) is None:
        return False
    steps, counts = np.unique(numbers[numbers > 0], return_counts=True)
    is_scale = len(steps) > 1 and steps[-1] in (5, 10) and not (2 * steps % 1).any()
    return bool(is_scale and counts[0] < 1.5 * counts[len(counts) // 2 :].max())


def _labels(profile: Profile, name: str) -> set[str]:
    return set(as_labels(profile.distinct_values(name)).to_pylist())


def _is_rating_name(name: str) -> bool:
    is_other = words.has_word(name, (*words.SUMMARY_WORDS, *words.TIME_WORDS, *words.CLASSIFICATION_WORDS))
    return words.has_word(name, words.RATING_WORDS) and not (is_other or words.is_id_name(name))


def _rating_rule(name: str, numbers: Floats) -> Feedback:
    steps, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    # Exports write -1, or a 0 far more often than the lowest rating, where a user gave none.
    is_scale = len(steps) > 2 and steps[-1] >= USUAL_TOPS[1] and steps[1] > 0
    is_common_zero = is_scale and steps[0] == 0 and counts[0] > 3 * counts[1] and steps[-1] <= USUAL_TOPS[2]
    unrated = [int(steps[0])] if is_common_zero or (is_scale and steps[0] == -1) else []
    steps = steps[len(unrated) :]
    top = next((usual for usual in USUAL_TOPS if 0.8 * usual < steps[-1] <= usual), steps[-1])
    is_stepped = not (2 * steps % 1).any()
    bottom = -top if steps[0] < 0 else min(steps[0], 1) if is_stepped or steps[0] >= 1 else 0
    least = middle = (bottom + top) / 2
    if is_stepped:
        step = 0.5 if (steps % 1).any() else 1
        least = (math.floor(middle / step) + 1) * step
    rule: Entry = {"column": name, "min": int(least) if least % 1 == 0 else float(least)}
    is_unrated = np.isnan(numbers) | np.isin(numbers, unrated)
    reason = (
        f"{name!r} runs from {bottom:g} to {top:g}, so {least:g} or more is a link, and less is a known negative "
        f"({counted(np.count_nonzero((numbers < least) & ~is_unrated), 'row')})"
    )
    if unrated:
        rule["unrated"], reason = unrated, f"{reason}; {unrated[0]} is taken to mean no rating, which is a link"
    elif is_unrated.any():
        reason = f"{reason}; a row with no rating is a link"
    return Feedback(rule, reason, is_weight=bottom >= 0 and not is_unrated.any())
