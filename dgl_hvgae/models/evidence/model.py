"""The trained default model."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np

from dgl_hvgae.config import with_options
from dgl_hvgae.errors import InputError, StorageError
from dgl_hvgae.graph.arrays import Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.base import Embedding, Model, indexed_relations
from dgl_hvgae.models.evidence.attributes import AttributeCoder
from dgl_hvgae.models.evidence.blocks import BLOCKS, Block
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.graph import Attributes, EvidenceGraph
from dgl_hvgae.models.evidence.migration import from_format_1
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.models.evidence.scorer import EvidenceScorer
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.models.step_matrices import StepMatrices
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State

FEWEST_PATCHED_LINKS = 200_000  # the index of a smaller graph is quick to build again


@dataclass(frozen=True, eq=False)
class EvidenceModel(Model):
    settings: EvidenceSettings
    coders: Mapping[str, AttributeCoder]
    blocks: Mapping[str, Block]
    rerankers: tuple[Reranker, ...]

    def scorer(self, data: Dataset) -> EvidenceScorer:
        return self.indexed_scorer(data, {})

    def indexed_scorer(self, data: Dataset, index: Index) -> EvidenceScorer:
        rerankers = {relation: reranker for reranker in self.rerankers for relation in reranker.relations}
        largest = indexed_relations(data, rerankers)
        return EvidenceScorer(
            EvidenceGraph(data, Attributes(data, self.coders), largest, index), self.blocks, rerankers
        )

    def updated_index(self, data: Dataset, earlier_rows: Mapping[str, Ints], scorer: Scorer) -> Index:
        assert isinstance(scorer, EvidenceScorer)
        if not scorer.graph.index or sum(map(len, data.links.values())) < FEWEST_PATCHED_LINKS:
            return {}
        updated = self.scorer(data)
        updated.graph.earlier = Earlier(scorer.graph.data, data, earlier_rows, scorer.graph.index)
        return updated.index()

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        graph = self.scorer(data).graph
        embeddings = next(filter(None, (block.embed(graph) for block in self.blocks.values())), None)
        if embeddings is None:
            raise InputError("This model was trained with encoder=false, so it has no embeddings. Train it with one.")
        return embeddings

    @property
    def has_embeddings(self) -> bool:
        return self.settings.uses("encoder")

    def sampled_scorers(self, data: Dataset, count: int, seed: int) -> Iterator[EvidenceScorer]:
        yield from self.draws_beside(self.scorer(data), data, count, seed)

    def draws_beside(self, scorer: Scorer, data: Dataset, count: int, seed: int) -> Iterator[EvidenceScorer]:
        """Each draw has a draw of every block, and one of the decoder's members."""
        assert isinstance(scorer, EvidenceScorer)
        draws = {name: block.draws(scorer.graph, count, seed) for name, block in self.blocks.items()}
        for draw in range(count):
            blocks = {name: next(drawn) for name, drawn in draws.items()}
            yield replace(scorer, drawn=blocks, member=draw % self.settings.members)

    def step_matrices(self, data: Dataset, scorer: Scorer) -> StepMatrices:
        assert isinstance(scorer, EvidenceScorer)
        return scorer.graph.steps

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> "EvidenceModel":
        return replace(self, blocks={name: block.reindexed(trained_rows) for name, block in self.blocks.items()})

    def state(self) -> State:
        blocks = {name: block.state() for name, block in self.blocks.items()}
        rerankers = [reranker.state() for reranker in self.rerankers]
        settings = {
            "options": asdict(self.settings),
            "coded_types": list(self.coders),
            "blocks": {name: state.settings for name, state in blocks.items()},
            "rerankers": [state.settings for state in rerankers],
        }
        parts = {
            **{f"coder{at}": State({}, coder._asdict()) for at, coder in enumerate(self.coders.values())},
            **{f"block.{name}": state for name, state in blocks.items()},
            **{f"reranker{at}": state for at, state in enumerate(rerankers)},
        }
        return State.joined(settings, parts)

    @classmethod
    def from_state(cls, state: State) -> "EvidenceModel":
        state = from_format_1(state) if "heads" in state.settings else state
        stored, settings = state.settings, with_options(EvidenceSettings(), state.settings["options"])
        if unknown := stored["blocks"].keys() - BLOCKS.keys():
            raise StorageError(f"This run needs the block of evidence {min(unknown)!r}, which is not registered.")
        coders = {
            node_type: AttributeCoder(
                **{name: np.array(array) for name, array in state.part(f"coder{at}", {}).arrays.items()}
            )
            for at, node_type in enumerate(stored["coded_types"])
        }
        blocks = {
            name: BLOCKS[name].from_state(state.part(f"block.{name}", each)) for name, each in stored["blocks"].items()
        }
        rerankers = tuple(
            Reranker.from_state(state.part(f"reranker{at}", each), blocks, settings)
            for at, each in enumerate(stored["rerankers"])
        )
        return cls(settings, coders, blocks, rerankers)
