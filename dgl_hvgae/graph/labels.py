"""The known classes of some nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dgl_hvgae.graph.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class NodeLabels:
    """One class for each of L nodes of one type."""

    rows: Ints  # (L,) node rows, ascending
    classes: Ints  # (L,) positions in `names`
    names: tuple[str, ...]  # the classes as the user wrote them, sorted

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, chosen: Mask) -> "NodeLabels":
        return replace(self, rows=self.rows[chosen], classes=self.classes[chosen])


Labels = Mapping[str, NodeLabels]  # by node type
