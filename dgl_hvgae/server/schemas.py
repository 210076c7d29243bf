"""The answers, as OpenAPI describes them. They are written straight from Arrow, and a test holds them to these."""

from typing import Literal

from pydantic import BaseModel, Field

from dgl_hvgae.explanation.forecast import ForecastExplanation
from dgl_hvgae.explanation.result import Explanation


class Refusal(BaseModel):
    detail: str = Field(description="The cause, in a sentence.")


class Health(BaseModel):
    """Without the token, where one is needed, there is only `status`."""

    status: Literal["ok"]
    model: str | None = None
    relations: list[str] | None = Field(None, description="The relations that it predicts.")
    version: str | None = Field(None, description="A checksum of the run that is being served.")
    opened: str | None = Field(None, description="When that run was opened.")
    problem: str | None = Field(None, description="Why the run that is now on disk was not taken up.")


class PairRow(BaseModel):
    """A column that does not apply is left out."""

    source: str
    target: str
    rank: int
    score: float
    probability: float
    source_name: str | None = None
    target_name: str | None = None
    probability_low: float | None = None
    probability_high: float | None = None
    uncertainty: float | None = None
    why: str | None = None
    known: bool | None = None
    known_negative: bool | None = None
    repeat: bool | None = Field(None, description="In a forecast, whether the pair has had an event before.")


class RelationRow(PairRow):
    relation: str
    source_type: str | None = None
    target_type: str | None = None


class SimilarRow(BaseModel):
    id: str
    similar: str
    rank: int
    score: float
    name: str | None = None
    similar_name: str | None = None


class Warned(BaseModel):
    warnings: list[str] = Field(description="What to know about these rows, such as a failed check of probabilities.")


class PairRows(Warned):
    rows: list[PairRow]


class RelationRows(Warned):
    rows: list[RelationRow]


class SimilarRows(Warned):
    rows: list[SimilarRow]


class ExplanationRows(Warned, extra="allow"):
    """The one row is the explanation. Its fields also stand beside `rows`, as `hvgae explain --json` prints them."""

    rows: list[Explanation | ForecastExplanation]
