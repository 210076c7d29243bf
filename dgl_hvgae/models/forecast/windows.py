"""A window is a cut-off, its past, and the pairs that had an event in the horizon after it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.history import known_by, positive_events
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.timeline import WindowGrid
from dgl_hvgae.models.forecast.features import ForecastFeatures
from dgl_hvgae.models.forecast.past import Past


class Window:
    """It is a function of the rows up to its `end` alone, and its `features` of those up to `past.cutoff`."""

    def __init__(self, data: Dataset, relation: Relation, grid: WindowGrid, back: float, blocks: Sequence[str]) -> None:
        cutoff, self.end, self._blocks = grid.cutoff(back), grid.cutoff(back - 1), blocks
        known = known_by(data, self.end)
        events = positive_events(known.links[relation], relation)
        assert events.time is not None
        events = events.select(events.time > cutoff)
        self.past = Past(known, relation, cutoff, grid.horizon)
        self.found = sp.csr_matrix((np.ones(len(events), bool), (events.source, events.target)), self.past.shape)

    @cached_property
    def features(self) -> ForecastFeatures:
        return ForecastFeatures(self.past, self._blocks)
