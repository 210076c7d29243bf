"""What the names of files and columns suggest."""

import re

ID_WORDS = ("id", "ids", "key", "code", "no", "nr", "number", "uuid", "sku")
# Columns that point at another row of their own table, such as reportsTo.
OWN_TYPE_WORDS = ("to", "by", "parent", "manager", "boss", "supervisor")
END_WORDS = ("source", "target", "src", "dst", "from", "to", "head", "tail", "start", "end", "a", "b", "1", "2")
NAME_WORDS = ("name", "title", "label", "description")
WEIGHT_WORDS = ("weight", "rating", "count", "quantity", "qty", "plays", "score", "strength")
TIME_WORDS = ("time", "timestamp", "date", "datetime", "year", "day", "at")


def words(name: str) -> list[str]:
    """`customerID` and `Customer ids` are both "customer" and an id word."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_id_name(name: str) -> bool:
    return any(word in ID_WORDS for word in words(name)[-1:])


def is_measure_name(name: str) -> bool:
    return any(word in (*WEIGHT_WORDS, *TIME_WORDS) for word in words(name)[-1:])


def singular(word: str) -> str:
    if word in ("movies", "cookies", "series", "species", "news"):
        return word[:-1] if word in ("movies", "cookies") else word
    for ending, replacement in ((r"ies$", "y"), (r"(?<=ss|sh|ch)es$|(?<=x)es$", ""), (r"(?<=..[^siu])s$", "")):
        if re.search(ending, word):
            return re.sub(ending, replacement, word)
    return word


def subject(name: str) -> str:
    """What a file or a column is about: "movie" for `movies` and for `movieId`, and nothing for `id`."""
    own = words(name)[: -1 if is_id_name(name) else None]
    return "_".join([*own[:-1], *map(singular, own[-1:])])


def bare_subject(name: str) -> str:
    """The subject without the words that only tell two ends apart: "user" for `source_user_id` and `user2`."""
    return subject(" ".join(word for word in words(name) if word not in END_WORDS))
