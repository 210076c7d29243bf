"""Evidence from tags, which are a node's words or its neighbours in another relation."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.kernels.products import largest_of_product
from dgl_hvgae.models.forecast.occasions import HALF_LIVES, SOURCE, TARGET
from dgl_hvgae.models.forecast.past import LONGEST_PROFILE, Past
from dgl_hvgae.models.forecast.signals import NodeSignal, ProductSignal, Signal, damped, scaled, sums

MOST_TAGS = 100  # in a source's taste


def tag_signals(past: Past, reason: str, name: str, end: int, tags: sp.csr_matrix) -> Iterator[Signal]:
    """`tags` has a row of length 1, with no value below 0, for each source or for each target."""
    if end == SOURCE:
        tags_of_seen = (sp.diags(past.seen[SOURCE].astype(np.float32)) @ tags).T.tocsr()
        favourites = largest_of_product(tags_of_seen, damped(past.profiles(1.0), 0.5), 5 * LONGEST_PROFILE)
        favourites = scaled(favourites, rows=1 / (sums(tags_of_seen, 1) + 3))
        yield ProductSignal.of(past, reason, f"sources that share {name}", (tags, favourites))
        return
    taste = largest_of_product(past.profiles(4.0), tags, MOST_TAGS)
    yield ProductSignal.of(past, reason, f"targets that share {name}", (taste, tags.T))
    demands = [past.occasions.by_node(TARGET, past.occasions.decayed(life)) for life in HALF_LIVES[:3]]
    short, middle, long = (np.log((tags.T @ demand + 3) / (demand.sum() + 3)) for demand in demands)
    is_seen = past.seen[TARGET]
    level = np.log((tags.T @ demands[1] + 1) / (tags.T @ is_seen * demands[1][is_seen].mean() + 1))
    by_tag = {"trend": short - middle, "long trend": middle - long, "share": level}
    total = sums(tags, 1) + 1e-6
    yield NodeSignal(reason, TARGET, {f"{kind} of {name}": tags @ values / total for kind, values in by_tag.items()})
