"""What tends to follow what: the targets that sources first take in the visit after each target."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.kernels.products import largest_entries, largest_of_product
from dgl_hvgae.models.forecast.neighbours import NEIGHBOURS, affordable
from dgl_hvgae.models.forecast.occasions import TARGET, decay
from dgl_hvgae.models.forecast.past import LONGEST_PROFILE, Past
from dgl_hvgae.models.forecast.signals import ProductSignal, Signal, Via, damped, scaled, sums

REASON = "what tends to follow"


def signals(past: Past) -> Iterator[Signal]:
    occasions, visits, baskets = past.occasions, past.occasions.visits, past.occasions.baskets
    first_times = visits.of_occasion[occasions.starts[:-1]], occasions.target
    novel = sp.csr_matrix((np.ones(len(occasions.keys), np.float32), first_times), baskets.shape)
    later = np.flatnonzero(visits.source[:-1] == visits.source[1:])
    before = damped(baskets[later + 1], 0.5)
    after = scaled(damped(novel[later], 0.5), rows=decay(visits.age[later], 4.0))
    before = scaled(before, columns=(sums(before, 0) + 1) ** -0.5)
    after = affordable(scaled(after, columns=(sums(after, 0) + 1) ** -0.3), np.diff(before.indptr))
    follows = largest_of_product(before.T.tocsr(), after, 2 * NEIGHBOURS, without_diagonal=True)
    latest = largest_entries(occasions.matrix(occasions.by_pair(decay(occasions.visits_ago, 1.0))), LONGEST_PROFILE)
    yield ProductSignal.of(
        past, REASON, "after its latest visits", (latest, follows), via=Via(TARGET, "often follows {name}")
    )
