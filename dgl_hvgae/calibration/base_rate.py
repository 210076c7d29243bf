"""What counting alone tells about a relation's held-out links. It costs no query."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.queries import HeldOut, source_degrees

PRIOR_LINKS = 20  # what the estimate from the known links is worth, in validation links


class HeldOutShares(NamedTuple):
    links: float  # the number of held-out links
    share: float  # of all links; under a split by time, held-out links for each earlier one
    revealed: float  # the share of the held-out links that are validation links


class BaseRate(NamedTuple):
    """A source of degree d is expected to have (1 + d) · exp(`log_rate` + [d = 0] · `unlinked`) held-out links."""

    log_rate: float
    unlinked: float
    log_share: float  # of the links that are held out, to which all odds are in proportion


def held_out_shares(held: HeldOut, relation: Relation) -> HeldOutShares:
    validation = max(len(held.links(relation)), 0.5)  # a small relation may have none
    if relation in held.split.by_time:
        return HeldOutShares(validation, validation / max(len(held.evidence.links[relation]), 1), 1.0)
    parts = held.split.parts[relation]
    hidden = max(int(np.count_nonzero(parts != Part.TRAIN)), validation)
    return HeldOutShares(hidden, hidden / max(len(parts), 1), validation / hidden)


def base_rate(held: HeldOut, relation: Relation, reverse: bool) -> BaseRate:
    """How the held-out links divide between the sources that have a link and those that have none.

    The share of the second is estimated from the validation links, and from the known links as Good and Turing did:
    it is about the share of the links that are their source's only one.
    """
    degrees, asked = source_degrees(held.evidence, relation, reverse), held.links(relation).both_ways()[reverse]
    guess = (np.count_nonzero(degrees == 1) + 0.5) / (degrees.sum() + 1)
    first = (np.count_nonzero(degrees[asked] == 0) + PRIOR_LINKS * guess) / (len(asked) + PRIOR_LINKS)
    shares = held_out_shares(held, relation)
    links = shares.links * (1 if held.data.links[relation].directed else 2)
    log_rate = np.log(links * (1 - first) / max(degrees.sum() + np.count_nonzero(degrees), 1))
    unlinked = np.log(links * first / max(np.count_nonzero(degrees == 0), 1)) - log_rate
    return BaseRate(float(log_rate), float(unlinked), float(np.log(shares.share)))
