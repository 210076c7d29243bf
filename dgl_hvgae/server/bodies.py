"""What each route takes: the arguments of the model's method of the same name, with limits.

No request can name a file: `pairs` must be a list, and in `among` and `exclude` the library reads text as an id.
"""

import reprlib
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.server import limits

LONGEST_KEY_SHOWN = 60

Name = Annotated[str, Field(max_length=limits.NAME_LENGTH)]
Id = Name | int | float
Pair = Annotated[list[Id], Field(min_length=2, max_length=2)]
RelationName = Name | Annotated[tuple[Name, Name, Name], Field(strict=False)]  # JSON has lists for tuples
Share = Annotated[float, Field(gt=0, lt=1)]
Value = Annotated[str, Field(max_length=limits.TEXT_LENGTH)] | bool | int | float | None


def list_of(item: Any, most: int, least: int = 0) -> Any:
    return Annotated[list[item], Field(min_length=least, max_length=most, fail_fast=True)]


def one_or_more(item: Any, most: int, least: int = 1) -> Any:
    """One item stands for a list of it, and the library only ever sees the list."""
    items = list_of(item, most, least)
    listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value], item | items)
    return Annotated[items, listed]


def optional(description: str) -> Any:
    """A description completes the sentence "NAME must be ...", which is the refusal of a bad value."""
    return Field(None, description=description)


def required(description: str) -> Any:
    return Field(description=description)


Queries: Any = one_or_more(Id, limits.QUERIES)
Via: Any = one_or_more(RelationName, limits.VIA)
Like: Any = one_or_more(Id, limits.LIKE, least=0)
Among: Any = Id | list_of(Id, limits.FILTER)
Exclude: Any = Among | list_of(Pair, limits.FILTER)
Pairs: Any = list_of(Pair, limits.PAIRS, least=1)
Values: Any = list_of(Value, limits.ATTRIBUTES)
Attributes = Annotated[dict[Name, Value | Values], Field(max_length=limits.ATTRIBUTES)]
TopK = Annotated[int, Field(ge=1, le=limits.TOP_K)]
Paths = Annotated[int, Field(ge=1, le=limits.PATHS)]

AN_ID = "an id, as text or a number"
QUERIES = f"an id, or a list of 1 to {limits.QUERIES:,} ids"
TOP_K = f"a whole number from 1 to {limits.TOP_K:,}"
RELATION = "a relation's name, or source_type:name:target_type, which a run with one target does not need"
NODE_TYPE = "the name of a node type, which is needed only where several types have the id"


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        """Raises InputError, which names the first thing that is wrong."""
        try:
            content = from_json(raw.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False, cache_strings=False)
        except ValueError as error:
            raise InputError(f"The body is not valid JSON in UTF-8: {error}.") from None
        if not isinstance(content, dict):
            raise InputError(f"The body must be a JSON object of arguments; got {_shown(content)}.")
        for name in content:
            if name not in cls.model_fields:
                raise unknown("argument", name[:LONGEST_KEY_SHOWN], cls.model_fields)
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            places = [each["loc"] for each in error.errors(include_url=False)]
        name = str(places[0][0])
        wanted = cls.model_fields[name].description
        if name not in content:
            raise InputError(f"{name} is missing. It must be {wanted}.")
        got = _got(content[name], [place for place in places if place[0] == name])
        raise InputError(f"{name} must be {wanted}; got {got}.")

    def options(self, *without: str) -> dict[str, Any]:
        """The arguments that were given. A null or a false leaves one out."""
        given = ((name, value) for name, value in vars(self).items() if value is not None and value is not False)
        return {name: value for name, value in given if name not in without}


class Reasons(Body):
    missing_share: Share | None = optional("the share of true links that the data lacks, above 0 and below 1")
    via: Via | None = optional(f"a relation, or a list of 1 to {limits.VIA}, that the paths of reasons keep to")


class Columns(Reasons):
    why: bool | None = optional("true or false: whether each row has its strongest reason")
    intervals: bool | None = optional("true or false: whether each probability has its 90% interval")


class Predict(Columns):
    relation: RelationName | None = optional(RELATION)
    top_k: TopK | None = optional(f"{TOP_K}, the length of each list")
    sources: Queries | None = optional(f"{QUERIES}, to list targets for")
    targets: Queries | None = optional(f"{QUERIES}, to list sources for")
    reverse: bool | None = optional("true or false: whether the targets ask for sources")
    like: Like | None = optional(f"an id, or a list of up to {limits.LIKE:,} ids, that a new source is linked to")
    attributes: Attributes | None = optional("an object of the new source's attributes: text, numbers or lists of them")
    among: Among | None = optional(f"an id, or a list of up to {limits.FILTER:,} ids, the only ones to be listed")
    exclude: Exclude | None = optional(
        f"an id, or a list of up to {limits.FILTER:,} ids or [source, target] pairs, not to list"
    )
    include_known: bool | None = optional("true or false: whether known links are listed too")
    new_only: bool | None = optional("true or false: whether a forecast leaves out repeats")
    coverage: Share | None = optional("the chance that a list holds a missing link, above 0 and below 1")


class PredictPairs(Columns):
    relation: RelationName | None = optional(RELATION)
    pairs: Pairs = required(f"a list of 1 to {limits.PAIRS:,} [source, target] pairs of ids")


class PredictRelations(Columns):
    source: Id = required(AN_ID)
    target: Id = required(AN_ID)
    top_k: TopK | None = optional(f"{TOP_K}, the number of relations to keep")
    source_type: Name | None = optional(NODE_TYPE)
    target_type: Name | None = optional(NODE_TYPE)


class Similar(Body):
    ids: Queries = required(QUERIES)
    node_type: Name | None = optional(NODE_TYPE)
    top_k: TopK | None = optional(f"{TOP_K}, the length of each list")


class Explain(Reasons):
    relation: RelationName | None = optional(RELATION)
    source: Id = required(AN_ID)
    target: Id = required(AN_ID)
    paths: Paths | None = optional(f"a whole number from 1 to {limits.PATHS}, the most paths to show")


def _got(value: Any, places: list[tuple[int | str, ...]]) -> str:
    """Of a long list, the item that is wrong. A list that may be of two kinds is judged as the one that got further."""
    positions = [next((step for step in place if isinstance(step, int)), -1) for place in places]
    if isinstance(value, list) and len(value) > reprlib.aRepr.maxlist and (position := max(positions)) >= 0:
        return f"{_shown(value[position])} at position {position}"
    return _shown(value)


def _shown(value: Any) -> str:
    if isinstance(value, list) and len(value) > reprlib.aRepr.maxlist:
        return f"a list of {len(value):,}"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else reprlib.repr(value)
