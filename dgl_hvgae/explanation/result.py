"""An explanation, as data and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.text import printable

LEAST_SHARE_SHOWN = 0.02


@dataclass(frozen=True)
class Node:
    """An attribute on a path, such as a word, has no `id`."""

    type: str
    id: str | None
    name: str | None

    @classmethod
    def at(cls, data: Dataset, node_type: str, row: int) -> "Node":
        nodes = data.nodes[node_type]
        return cls(node_type, nodes.ids[row].as_py(), None if nodes.names is None else nodes.names[row].as_py())

    def __str__(self) -> str:
        """A bare number says little, so it comes with its type."""
        return self.name or (f"{self.type} {self.id}" if str(self.id).isdigit() else str(self.id))


@dataclass(frozen=True)
class Link:
    """In the relation's each direction. Between a node and its attribute, `relation` is None."""

    relation: str | None
    source: str | None
    target: str | None
    negative: bool = False  # the pair is a known negative of the relation, and no link


@dataclass(frozen=True)
class NamedPath:
    text: str
    kind: str
    weight: float  # the share of its kind's paths, by weight, that use its first or last link; or the model's own
    nodes: list[Node]
    links: list[Link]


@dataclass(frozen=True)
class Evidence:
    kind: str
    effect: float  # on the score
    share: float  # negative if it speaks against the link


def evidence_shares(effects: Mapping[str, float]) -> list[Evidence]:
    """Over the larger of what speaks for the pair and what speaks against it."""
    total = max(sum(max(sign * effect, 0) for effect in effects.values()) for sign in (1, -1))
    found = [Evidence(kind, effect, effect / total) for kind, effect in effects.items() if effect]
    return sorted(found, key=lambda each: -each.effect)


@dataclass(frozen=True)
class Attended:
    """The share of its first layer's attention that one end gives to a neighbour, or to itself."""

    end: str  # "source" or "target"
    text: str
    relation: str | None
    neighbour: Node
    weight: float


@dataclass(frozen=True)
class Explanation:
    """Print it, or call `to_dict`."""

    text: str
    relation: str
    source: Node
    target: Node
    score: float
    probability: float
    evidence: list[Evidence]
    paths: list[NamedPath]
    paths_are_evidence: bool  # else they are only what the graph holds
    attention: list[Attended] | None
    # For a known link or a known negative, everything here is about the graph without it.
    known: bool = False
    known_negative: bool = False
    via: Sequence[str] | None = None  # the relations that the paths were held to
    warnings: Sequence[str] = ()  # on probabilities that failed their check

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def evidence_lines(self) -> list[str]:
        shown = (each for each in self.evidence if abs(each.share) >= LEAST_SHARE_SHOWN)
        head = "Evidence, by share (negative speaks against the link):"
        return [head, *(f"{each.share:6.0%}  {each.kind}" for each in shown)]

    def __str__(self) -> str:
        lines = [self.text, f"Probability {self.probability:.3g}, score {self.score:.3f}.", *self.warnings]
        if self.known or self.known_negative:
            lines.append(f"This is a known {'link' if self.known else 'negative'}, so it was hidden first.")
        lines += ["", *self.evidence_lines()]
        along = f" along {', '.join(self.via)}" if self.via else ""
        if not self.paths:
            lines += ["", f"No path of up to three links{along} speaks for this pair."]
        elif self.paths_are_evidence:
            lines += ["", f"Paths{along} that carry it:"]
        elif self.via:
            lines += ["", f"Paths{along} (context only: they are not known to raise the score):"]
        else:
            lines += ["", "Paths between them (this model sees only the two embeddings):"]
        lines += [f"  {path.text}" for path in self.paths]
        if self.attention:
            lines += ["", "Attention in the first layer:"]
            lines += [f"{each.weight:6.0%}  {each.text}" for each in self.attention]
        return "\n".join(map(printable, lines))
