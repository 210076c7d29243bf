"""What the names of files and columns suggest."""

import re
import unicodedata

from dgl_hvgae.readers.typed_headers import typed_header


def _set(text: str) -> tuple[str, ...]:
    return tuple(text.split())


ID_WORDS = _set("id ids key code no nr num number uuid sku idx")
NAME_WORDS = _set("name title label description")
# Columns that point at another row of the same table, such as reportsTo.
SELF_REFERENCE_WORDS = _set("to by parent manager boss supervisor")
SOURCE_WORDS = _set("source src from head start a 1")
TARGET_WORDS = _set("target dst dest to tail end b 2")
END_WORDS = (*SOURCE_WORDS, *TARGET_WORDS)
# Roles that a node plays towards another of its type.
PEER_WORDS = _set("friend follower followee followed following sender recipient receiver citing cited trustor trustee")
ACTOR_WORDS = _set(
    "user customer cust client buyer shopper purchaser household member visitor account reviewer reader listener "
    "viewer player student learner patient subscriber guest kunde kunden nutzer cliente usuario utilisateur"
)
ITEM_WORDS = _set(
    "item product article movie film book song track artist album game video show anime post page listing business "
    "restaurant venue course recipe job app tag artikel produkt producto produit articulo"
)
# Things that group the rows of one occasion.
OCCASION_WORDS = _set(
    "invoice order transaction txn trans receipt basket cart bill ticket session visit review rating event log "
    "request interaction purchase sale line row record index rechnung bestellung pedido factura commande"
)
RELATION_WORDS = _set("predicate relation relationship rel metaedge etype")
EVENT_WORDS = _set("interaction event action behavior behaviour")
# Numbered files that are called so hold different relations, and not pieces of one table.
LAYER_WORDS = _set("layer type relation rel etype kind")
TYPE_WORDS = _set("type kind category label labels class ntype")
RATING_WORDS = _set("rating ratings stars star overall bewertung")
# A rating with one of these in its name classifies a node, and is no one's verdict on it.
CLASSIFICATION_WORDS = _set("age content credit risk maturity mpaa esrb pegi parental energy")
LABEL_WORDS = _set(
    "label target y outcome response feedback like liked likes click clicked purchased bought converted "
    "recommended relevant positive sign vote thumb thumbs interacted"
)
WEIGHT_WORDS = _set(
    "weight count quantity qty units plays playcount listens clicks score strength menge anzahl cantidad"
)
SUMMARY_WORDS = _set("avg average mean num n number count total predicted")
AMOUNT_WORDS = _set("price amount total cost value revenue age duration seconds ms length size preis betrag precio")
TIME_WORDS = _set("time timestamp ts date datetime year week day step at")
# Dates that belong to a node, and not to the link in whose row they stand.
BIOGRAPHY_WORDS = _set("birth birthdate birthday dob born release released signup registered registration expiry")
# Codes whose name does not say what they identify.
CODES = {
    **dict.fromkeys(_set("sku stock_code stockcode asin parent_asin upc ean gtin barcode"), "product"),
    **{"isbn": "book", "uid": "user", "username": "user", "iid": "item"},
}
# `userid` is two words, and `grid` is one.
JOINED_ID = re.compile(rf"\b({'|'.join((*ACTOR_WORDS, *ITEM_WORDS, *OCCASION_WORDS))})s?(id|nr|no|nummer)\b")


def words(name: str) -> list[str]:
    """The words of a name in lower case, without a type suffix: "customer" and "id" for `customerID:token`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", typed_header(name).name)).lower()
    return re.findall(r"[^\W\d_]+|\d+", JOINED_ID.sub(_parted_id, spaced.replace("_", " ")))


def _parted_id(found: re.Match[str]) -> str:
    return f"{found[1]} id"


def ends_with(name: str, wanted: tuple[str, ...]) -> bool:
    return any(word in wanted for word in words(name)[-1:])


def has_word(name: str, wanted: tuple[str, ...]) -> bool:
    return any(word in wanted for word in words(name))


def is_id_name(name: str) -> bool:
    parts = words(name)
    return ends_with(name, ID_WORDS) or "_".join(parts) in CODES or (len(parts) > 1 and parts[0] == "id")


def is_measure_name(name: str) -> bool:
    return ends_with(name, (*RATING_WORDS, *WEIGHT_WORDS, *TIME_WORDS))


def singular(word: str) -> str:
    if word in ("movies", "cookies", "series", "species", "news"):
        return word[:-1] if word in ("movies", "cookies") else word
    for ending, replacement in ((r"ies$", "y"), (r"(?<=ss|sh|ch)es$|(?<=x)es$", ""), (r"(?<=..[^siu])s$", "")):
        if re.search(ending, word):
            return re.sub(ending, replacement, word)
    return word


def subject(name: str) -> str:
    """What a file or a column is about: "movie" for `movies`, `movieId` and `id_movie`, and nothing for `id`."""
    parts = words(name)
    if "_".join(parts) in CODES:
        return CODES["_".join(parts)]
    if is_id_name(name):
        parts = parts[:-1] if parts[-1] in ID_WORDS else parts[1:]
    return "_".join([*parts[:-1], *map(singular, parts[-1:])])


def bare_subject(name: str) -> str:
    """The subject without the words that only tell two ends apart: "user" for `source_user_id` and `user2`."""
    return subject(" ".join(word for word in words(name) if word not in END_WORDS))


def node_type(name: str) -> str:
    """The type of the nodes that a column holds by id or by name, or "" if its name does not say."""
    parts = words(name)
    is_by_name = ends_with(name, ("name", "title")) or (len(parts) > 1 and parts[-1] == "description")
    return typed_header(name).id_space or bare_subject(" ".join(parts[:-1]) if is_by_name else name)


def is_about(name: str, wanted: tuple[str, ...]) -> bool:
    """Whether a column holds such things themselves, as `customer_id` does and `customer_age` does not."""
    kind = node_type(name).removesuffix("_unique")
    return ends_with(kind, wanted) and not has_word(kind, SUMMARY_WORDS)
