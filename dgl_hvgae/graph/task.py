"""What a model is given to learn from. It holds no test link."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.dataset import Copy, Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.negatives import Pairs, typed_negatives
from dgl_hvgae.graph.schema import Relation


@dataclass(frozen=True, eq=False)
class Task:
    """The training graph, the validation links, and the way in which those were held out."""

    data: Dataset  # training links only
    targets: tuple[Relation, ...]
    validation: Mapping[Relation, Links]  # may be empty for a target of a given split
    validation_negatives: Mapping[Relation, Pairs]  # may be empty where nearly every pair is linked
    copies: tuple[Copy, ...] = ()
    split: SplitConfig = field(default_factory=SplitConfig)
    by_time: tuple[Relation, ...] = ()  # the targets whose validation links are the ones that came next

    @classmethod
    def of(cls, data: Dataset) -> "Task":
        split = data.split
        assert split is not None
        return cls(
            data.training,
            data.targets,
            {relation: data.held_out(relation, Part.VALIDATION) for relation in data.targets},
            {relation: typed_negatives(data, relation, Part.VALIDATION) for relation in data.targets},
            split.copies,
            split.config,
            split.by_time,
        )
