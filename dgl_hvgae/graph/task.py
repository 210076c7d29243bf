"""What a model is given to learn from. It holds no test link."""

from collections.abc import Mapping
from dataclasses import dataclass

from dgl_hvgae.graph.dataset import Copy, Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.negatives import Pairs, typed_negatives
from dgl_hvgae.graph.schema import Relation


@dataclass(frozen=True, eq=False)
class Task:
    data: Dataset  # training links only
    targets: tuple[Relation, ...]
    validation: Mapping[Relation, Links]
    validation_negatives: Mapping[Relation, Pairs]  # may be empty where nearly every pair is linked
    copies: tuple[Copy, ...] = ()

    @classmethod
    def of(cls, data: Dataset) -> "Task":
        assert data.split is not None
        return cls(
            data.training,
            data.targets,
            {relation: data.held_out(relation, Part.VALIDATION) for relation in data.targets},
            {relation: typed_negatives(data, relation)[Part.VALIDATION] for relation in data.targets},
            data.split.copies,
        )
