"""A forecaster for each target, as a `Model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from dgl_hvgae.graph.arrays import Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.packing import unpack
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.timeline import WindowGrid
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.models.base import Embedding, Model, index_key, indexed_relations
from dgl_hvgae.models.forecast.features import ForecastFeatures
from dgl_hvgae.models.forecast.forecaster import Forecaster
from dgl_hvgae.models.forecast.later_attributes import without_attributes
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.scorer import Forecast, ForecastScorer
from dgl_hvgae.storage.codec import State


@dataclass(frozen=True, eq=False)
class ForecastModel(Model):
    """On any graph, it forecasts the `horizon` after a relation's last event. It has no weights for single nodes."""

    horizon: Horizon
    blocks: Sequence[str]
    forecasters: Mapping[Relation, Forecaster]

    @property
    def has_embeddings(self) -> bool:
        return False

    @property
    def evidence(self) -> list[str]:
        """The blocks that have something to say about this data."""
        used = {name.partition(":")[0] for forecaster in self.forecasters.values() for name in forecaster.names}
        return [block for block in self.blocks if block in used]

    @property
    def notes(self) -> list[str]:
        """A sentence for each attribute that it does not read."""
        return [each.note for forecaster in self.forecasters.values() for each in forecaster.left_out]

    def scorer(self, data: Dataset) -> ForecastScorer:
        return self.indexed_scorer(data, {})

    def indexed_scorer(self, data: Dataset, index: Index) -> ForecastScorer:
        makers = {relation: partial(self._forecast, data, relation, index) for relation in self.forecasters}
        return ForecastScorer(makers, indexed_relations(data, makers))

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        return {}

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> "ForecastModel":
        return self

    def state(self) -> State:
        parts = [forecaster.state() for forecaster in self.forecasters.values()]
        relations = [{"relation": each, **part.settings} for each, part in zip(self.forecasters, parts, strict=True)]
        settings = {"horizon": str(self.horizon), "blocks": list(self.blocks), "relations": relations}
        return State.joined(settings, {str(at): part for at, part in enumerate(parts)})

    @classmethod
    def from_state(cls, state: State) -> "ForecastModel":
        forecasters = {
            Relation(*entry["relation"]): Forecaster.from_state(state.part(str(at), entry))
            for at, entry in enumerate(state.settings["relations"])
        }
        return cls(Horizon.parse(state.settings["horizon"]), state.settings["blocks"], forecasters)

    def _forecast(self, data: Dataset, relation: Relation, index: Index) -> Forecast:
        data = without_attributes(data, self.forecasters[relation].left_out)
        if arrays := index.get(index_key("past", relation)):
            past = Past(data, relation, horizon=self.horizon, **unpack(arrays))
        else:
            past = Past(data, relation, WindowGrid.of(data, relation, self.horizon).cutoff(0), self.horizon)
        return Forecast(self.forecasters[relation], ForecastFeatures(past, self.blocks))
