"""Each node's nearest neighbours, in bounded work."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.kernels.products import largest_entries, largest_of_product
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import scaled, sums, unit_length

NEIGHBOURS = 50
MOST_PRODUCTS = 3e8  # in one search
SHORTEST_ROW = 8


def similar_sources(past: Past) -> sp.csr_matrix:
    """Sources by sources. Rare targets count for more."""
    lasting = past.profiles(4.0)
    return similar_rows(scaled(lasting, columns=(sums(lasting, 0) + 1) ** -0.25), power=2, count=2 * NEIGHBOURS)


def similar_rows(
    matrix: sp.csr_matrix, power: int, count: int = NEIGHBOURS, among: Mask | None = None
) -> sp.csr_matrix:
    """Rows by rows: for each, the `count` others `among` them of highest cosine, with that cosine to a `power`."""
    unit = unit_length(matrix)
    others = (unit if among is None else sp.diags(among.astype(np.float32)) @ unit).T.tocsr()
    return largest_of_product(unit, affordable(others, np.diff(others.indptr)), count, True).power(power)


def affordable(right: sp.csr_matrix, uses: Floats) -> sp.csr_matrix:
    """The right factor of a product that reads each row `uses` times. If that is too much, long rows are cut."""
    lengths = np.diff(right.indptr).astype(float)
    longest = int(lengths.max(initial=1))
    while longest > SHORTEST_ROW and uses @ np.minimum(lengths, longest) > MOST_PRODUCTS:
        longest = longest * 3 // 4
    return largest_entries(right, longest)
