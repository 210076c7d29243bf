"""A typed graph under the user's ids, and its split."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.arrays import Features, Ints, Mask
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation, RelationLike, find_relation


class Copy(NamedTuple):
    """`other` repeats the links of `target`; `mirrored` if it lists them from the other end."""

    target: Relation
    other: Relation
    mirrored: bool

    def sentence(self, labels: Mapping[Relation, str]) -> str:
        return (
            f"'{labels[self.other]}' {'mirrors' if self.mirrored else 'repeats'} '{labels[self.target]}', so its "
            "copies of held-out links are kept out of training too."
        )


@dataclass(frozen=True, eq=False)
class Split:
    """Which links are held out. A relation that `parts` lacks has none held out."""

    config: SplitConfig
    targets: tuple[Relation, ...]
    parts: Mapping[Relation, Ints]  # int8 `Part` of each link
    copies: tuple[Copy, ...] = ()
    negative_parts: Mapping[Relation, Ints] = field(default_factory=dict)  # the same for known negatives
    by_time: tuple[Relation, ...] = ()  # the targets that are split at the `cutoffs`
    cutoffs: tuple[float, float] | None = None  # the moments at which validation and test begin

    @property
    def is_drawn(self) -> bool:
        """False after an update, which keeps the settings and the targets, and holds no link out."""
        return bool(self.parts)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Nodes by type and links by relation. It is never changed in place; `graph` is its `dgl.heterograph`."""

    nodes: Mapping[str, Nodes]
    links: Mapping[Relation, Links]
    name: str = ""
    notes: tuple[str, ...] = ()  # what reading and splitting merged or left out, in the user's words
    default_targets: tuple[Relation, ...] = ()  # the source's own choice; empty means every relation
    split: Split | None = None
    reading: Mapping[str, Any] | None = None  # JSON of how the tables were read, by which more rows are read alike
    _features: dict[str, Features] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def graph(self) -> Any:
        """Every link as a `dgl.heterograph`, with `feat` on nodes and `weight` and `time` on edges."""
        from dgl_hvgae.graph.heterograph import to_heterograph

        return to_heterograph(self)

    def relation(self, wanted: RelationLike) -> Relation:
        return find_relation(wanted, self.links)

    def shape(self, relation: Relation) -> tuple[int, int]:
        return len(self.nodes[relation.source_type]), len(self.nodes[relation.target_type])

    def adjacency(self, relation: Relation, weighted: bool = False) -> sp.csr_matrix:
        """Sources by targets, float32; symmetric if undirected."""
        return self.links[relation].matrix(self.shape(relation), weighted)

    def degree(self, node_type: str) -> Ints:
        """Each node's number of links, over all relations."""
        total = np.zeros(len(self.nodes[node_type]), np.int64)
        for relation, links in self.links.items():
            for end_type, end in ((relation.source_type, links.source), (relation.target_type, links.target)):
                if end_type == node_type:
                    total += np.bincount(end, minlength=len(total))
        return total

    def is_warm(self, node_type: str) -> Mask:
        """Whether anything is known about each node: a link, a known negative or attributes. The others are cold."""
        return self._warm[node_type]

    @cached_property
    def _warm(self) -> dict[str, Mask]:
        warm = {name: np.full(len(nodes), nodes.features is not None) for name, nodes in self.nodes.items()}
        for relation, links in self.links.items():
            for pairs in (links, links.known_negatives()):
                warm[relation.source_type][pairs.source] = warm[relation.target_type][pairs.target] = True
        return warm

    def features(self, node_type: str) -> Features | None:
        """A type's own features, or those derived from this dataset's links."""
        nodes = self.nodes[node_type]
        relation = nodes.derived_from
        if relation is None:
            return nodes.features
        if node_type not in self._features:
            reverse = relation.source_type != node_type
            neighbours = self.adjacency(relation).T.tocsr() if reverse else self.adjacency(relation)
            counts = np.diff(neighbours.indptr)
            neighbours.data /= np.repeat(counts, counts)
            self._features[node_type] = neighbours @ self.features(relation.ends(reverse)[1])
        return self._features[node_type]

    def keeping(self, kept: Mapping[Relation, Mask], negatives: Mapping[Relation, Mask] | None = None) -> "Dataset":
        """The same nodes, unsplit, with only the masked links and known negatives of the relations that are named."""
        negatives = negatives or {}
        links = dict(self.links)
        for relation in {*kept, *negatives}:
            links[relation] = links[relation].keeping(kept.get(relation), negatives.get(relation))
        return replace(self, links=links, split=None)

    def before(self, moment: float) -> "Dataset":
        """The same nodes, unsplit, with every dated relation as it stood just before `moment`."""
        links = {relation: links.before(moment) for relation, links in self.links.items()}
        return replace(self, links=links, split=None)

    @property
    def targets(self) -> tuple[Relation, ...]:
        return self._split.targets

    @cached_property
    def training(self) -> "Dataset":
        """What a model is fitted on: the training links, and features derived from them alone."""
        kept, cutoffs = self._keeping_parts(lambda _, parts: parts == Part.TRAIN), self._split.cutoffs
        return kept if cutoffs is None else kept.before(cutoffs[0])

    @cached_property
    def before_test(self) -> "Dataset":
        """The evidence from which test links are predicted.

        Under a split by time that is all that came before them, as it is in real use. Otherwise it is `training`.
        """
        split = self._split
        if split.cutoffs is None:
            return self.training
        kept = self._keeping_parts(
            lambda relation, parts: parts <= (Part.VALIDATION if relation in split.by_time else Part.TRAIN)
        )
        return kept.before(split.cutoffs[1])

    @cached_property
    def without_test(self) -> "Dataset":
        """All that is known apart from the test side. Its pairs are no candidates when test links are ranked."""
        kept, split = self._keeping_parts(lambda _, parts: parts != Part.TEST), self._split
        return replace(
            kept, links={**kept.links, **{target: self.before_test.links[target] for target in split.by_time}}
        )

    def held_out(self, relation: Relation, part: Part) -> Links:
        """The links on one side of the split, with the known negatives of that side.

        Under a split by time they are as they stood when that side's period ended.
        """
        split = self._split
        if relation in split.by_time and split.cutoffs is not None and part < Part.TEST:
            if part == Part.TRAIN:
                return self.training.links[relation]
            return self.before_test.links[relation].since(split.cutoffs[0], relation.within_type)
        negative_parts = split.negative_parts.get(relation)
        links = replace(self.links[relation], events=None)
        return links.keeping(split.parts[relation] == part, None if negative_parts is None else negative_parts == part)

    def _keeping_parts(self, is_kept: Callable[[Relation, Ints], Mask]) -> "Dataset":
        masks = [
            {relation: is_kept(relation, parts) for relation, parts in sides.items()}
            for sides in (self._split.parts, self._split.negative_parts)
        ]
        return self.keeping(*masks)

    @property
    def _split(self) -> Split:
        if self.split is None:
            raise ValueError("This dataset has not been split; pass it through split_dataset first.")
        return self.split

    def __getstate__(self) -> dict[str, Any]:
        """The cached views stay behind."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def __repr__(self) -> str:
        nodes = {node_type: len(nodes) for node_type, nodes in self.nodes.items()}
        links = sum(len(links) for links in self.links.values())
        return f"Dataset({self.name!r}, nodes={nodes}, relations={len(self.links)}, links={links})"
