"""The kinds of evidence, a file each. A new kind is a subclass of `base.Block` and an entry in `BLOCKS`."""

from dgl_hvgae.models.evidence.blocks.attributes import AttributeBlock
from dgl_hvgae.models.evidence.blocks.base import Block
from dgl_hvgae.models.evidence.blocks.cardinality import CardinalityBlock
from dgl_hvgae.models.evidence.blocks.degrees import DegreeBlock
from dgl_hvgae.models.evidence.blocks.encoder import EncoderBlock
from dgl_hvgae.models.evidence.blocks.filter import FilterBlock
from dgl_hvgae.models.evidence.blocks.linear import LinearBlock
from dgl_hvgae.models.evidence.blocks.propagation import PropagationBlock
from dgl_hvgae.models.evidence.blocks.recency import RecencyBlock
from dgl_hvgae.models.evidence.blocks.rules import RuleBlock
from dgl_hvgae.models.evidence.blocks.spectral import SpectralBlock
from dgl_hvgae.models.evidence.blocks.walks import WalkBlock

BLOCKS: dict[str, type[Block]] = {
    block.name: block
    for block in (
        WalkBlock,
        LinearBlock,
        FilterBlock,
        SpectralBlock,
        AttributeBlock,
        DegreeBlock,
        CardinalityBlock,
        RecencyBlock,
        EncoderBlock,
        RuleBlock,
        PropagationBlock,
    )
}
