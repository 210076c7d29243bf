"""What an evaluation of one run, or a comparison of several, found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dgl_hvgae.evaluation.comparison_text import comparison_text
from dgl_hvgae.evaluation.formatting import evaluation_text


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Plain JSON values throughout; docs/evaluation.md describes each field. Relations go by their labels."""

    overall: dict[str, Any]
    relations: dict[str, dict[str, Any]]
    protocol: dict[str, Any]
    baselines: dict[str, dict[str, Any]] = field(default_factory=dict)
    verdict: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    audit: list[dict[str, Any]] | None = None
    labels: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return evaluation_text(vars(self))


@dataclass(frozen=True, repr=False)
class Comparison:
    """Plain JSON values throughout; docs/studies.md describes each field. Runs go by their names."""

    runs: dict[str, dict[str, Any]]
    overall: dict[str, Any]
    relations: dict[str, dict[str, Any]]
    protocol: dict[str, Any]
    verdict: list[str]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return comparison_text(vars(self))
