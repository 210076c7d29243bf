"""A typed graph under the user's ids, and its split."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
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
    """`other` repeats the links of `target`; `mirrored` if its types are the other way round."""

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
    config: SplitConfig
    targets: tuple[Relation, ...]
    parts: Mapping[Relation, Ints]  # int8 `Part` of each link; a relation that is absent trains whole
    copies: tuple[Copy, ...] = ()


@dataclass(frozen=True, eq=False)
class Dataset:
    """Nodes by type and links by relation. It is never changed in place; `graph` is its `dgl.heterograph`."""

    nodes: Mapping[str, Nodes]
    links: Mapping[Relation, Links]
    name: str = ""
    notes: tuple[str, ...] = ()  # what reading and splitting merged or left out, in the user's words
    default_targets: tuple[Relation, ...] = ()  # the source's own choice; empty means every relation
    split: Split | None = None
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

    def is_described(self, node_type: str) -> Mask:
        """Whether a node has a link or attributes of its own. The others are known only through held-out links."""
        if self.nodes[node_type].features is not None:
            return np.ones(len(self.nodes[node_type]), bool)
        return self.degree(node_type) > 0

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

    def keeping(self, kept: Mapping[Relation, Mask]) -> "Dataset":
        """The same nodes, unsplit, with only the masked links of the relations in `kept`."""
        links = {
            relation: links.select(kept[relation]) if relation in kept else links
            for relation, links in self.links.items()
        }
        return replace(self, links=links, split=None)

    @property
    def targets(self) -> tuple[Relation, ...]:
        return self._split.targets

    @cached_property
    def training(self) -> "Dataset":
        """What a model may see: the training links, and features derived from them alone."""
        return self.keeping({relation: parts == Part.TRAIN for relation, parts in self._split.parts.items()})

    def held_out(self, relation: Relation, part: Part) -> Links:
        return self.links[relation].select(self._split.parts[relation] == part)

    @property
    def _split(self) -> Split:
        if self.split is None:
            raise ValueError("This dataset has not been split; pass it through split_dataset first.")
        return self.split

    def __repr__(self) -> str:
        nodes = {node_type: len(nodes) for node_type, nodes in self.nodes.items()}
        links = sum(len(links) for links in self.links.values())
        return f"Dataset({self.name!r}, nodes={nodes}, relations={len(self.links)}, links={links})"
