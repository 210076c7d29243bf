"""Walks over decayed counts: through the targets that go together, and through the sources that are alike."""

from collections.abc import Iterator

from dgl_hvgae.kernels.products import largest_entries
from dgl_hvgae.models.forecast.neighbours import NEIGHBOURS, similar_rows, similar_sources
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET, decay
from dgl_hvgae.models.forecast.past import LONGEST_PROFILE, Past
from dgl_hvgae.models.forecast.signals import ProductSignal, Signal, Via, damped, scaled, sums, unit_length

TOGETHER, ALIKE, SHARED = "targets that go together", "what similar sources do", "shared neighbours"


def signals(past: Past) -> Iterator[Signal]:
    lasting, latest, occasions = past.profiles(4.0), past.profiles(0.25), past.occasions
    baskets = scaled(damped(occasions.baskets, 0.35), rows=decay(occasions.visits.age, 8.0))
    in_one_visit = similar_rows(baskets.T.tocsr(), power=2)
    of_one_source = similar_rows(damped(lasting, 0.25).T.tocsr(), power=3)
    goes_with = Via(TARGET, "goes with {name}")
    yield ProductSignal.of(past, TOGETHER, "shared visits", (lasting, in_one_visit), via=goes_with)
    yield ProductSignal.of(past, TOGETHER, "shared visits, lately", (latest, in_one_visit))
    yield ProductSignal.of(past, TOGETHER, "shared sources", (lasting, of_one_source), via=goes_with)

    alike, is_like = similar_sources(past), Via(SOURCE, "{name} is a similar {source}")
    lately = scaled(latest, rows=(sums(past.profiles(1.0), 1) + 5) ** -0.5)
    yield ProductSignal.of(past, ALIKE, "similar sources, lately", (alike, lately), via=is_like)
    yield ProductSignal.of(past, ALIKE, "similar sources", (alike, unit_length(lasting)))

    if past.relation.within_type:
        for name, profiles in (("shared neighbours", lasting), ("shared neighbours, lately", latest)):
            near = largest_entries((profiles + profiles.T).tocsr(), LONGEST_PROFILE)
            onward = largest_entries(damped(near, 1), 2 * NEIGHBOURS)
            yield ProductSignal.of(past, SHARED, name, (near, onward), via=Via(TARGET, "shares the neighbour {name}"))
