"""The slow parts of an index after an update. Each keeps what was solved, and works out what the change touches."""

from collections.abc import Callable, Mapping

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints, Mask
from dgl_hvgae.graph.changes import among_nodes
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.splice import spliced
from dgl_hvgae.models.base import Model
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.linear import LinearModel, is_wide
from dgl_hvgae.scoring.inner_product import InnerProductScorer

MOST_UNSOLVED_LINKS = 5  # of a target that a linear model does not know yet


def patched_neighbours(
    old: sp.csr_matrix, earlier: Earlier, relation: Relation, find: Callable[[Ints], sp.csr_matrix], count: int
) -> tuple[sp.csr_matrix, Ints]:
    """Each target's `count` neighbours, and the rows that were replaced.

    Touched targets `find` theirs again, and join the rows where they belong.
    """
    node_type, touched = relation.target_type, earlier.changed(relation).targets
    rows, old = earlier.rows[node_type], earlier.carried_columns(old, node_type)
    fresh = find(touched)
    # The measure is symmetric, so `fresh` also says how near a touched target is to those that it lists.
    entries = fresh.tocoo()
    is_offered = ~np.isin(entries.col, touched) & (rows[entries.col] >= 0)
    takers, place = np.unique(entries.col[is_offered], return_inverse=True)
    theirs, values = old[rows[takers]], entries.data[is_offered]
    is_taken = values > _weakest(theirs, count)[place]
    taken = sp.csr_matrix(
        (values[is_taken], (place[is_taken], touched[entries.row[is_offered][is_taken]])), theirs.shape
    )
    gainers = np.flatnonzero(np.diff(taken.indptr))
    parts = old, fresh, theirs[gainers].maximum(taken[gainers]), sp.csr_matrix((1, len(rows)), dtype=np.float32)
    origins = np.where(rows < 0, sum(part.shape[0] for part in parts) - 1, rows)
    replaced = np.append(touched, takers[gainers])
    origins[replaced] = old.shape[0] + np.arange(len(replaced))
    return sp.vstack(parts, "csr")[origins], np.sort(replaced)


def patched_transpose(
    old: sp.csr_matrix, matrix: sp.csr_matrix, replaced: Ints, earlier: Earlier, node_type: str
) -> sp.csr_matrix:
    """The transpose of a `matrix` among one type's nodes, from the `old` one. `replaced` are ascending rows."""
    rows, later, added = earlier.rows[node_type], earlier.later_rows(node_type), matrix[replaced].T.tocsr()
    later[np.isin(later, replaced)] = -1
    columns = replaced.astype(np.int32)[added.indices]
    starts, indices, values = spliced(
        (old.indptr, old.indices, old.data), rows, later, (added.indptr, columns, added.data)
    )
    return sp.csr_matrix((values, indices, starts), matrix.shape)


def _weakest(matrix: sp.csr_matrix, count: int) -> Floats:
    """Each row's least value, or 0 if it has room for more."""
    least = np.minimum.reduceat(np.append(matrix.data, np.inf), matrix.indptr[:-1]) if matrix.shape[0] else matrix.data
    return np.where(np.diff(matrix.indptr) >= count, least, 0)


def patched_embeddings(old: Arrays, earlier: Earlier, encoder: Model, data: Dataset) -> Arrays | None:
    """The means of an encoder of one layer, again for the touched nodes. None if that takes most of the graph.

    A mean reads the node's neighbours and their degrees, so the links of both make a graph on which it is exact.
    """
    is_touched = {name: np.isin(np.arange(len(rows)), earlier.touched(name)) for name, rows in earlier.rows.items()}
    is_near, _ = _step_out(data, is_touched)
    is_needed, links = _step_out(data, is_near)
    if 2 * sum(map(np.count_nonzero, links.values())) > sum(map(len, links.values())):
        return None
    means = {name: earlier.carried(old[name], name) for name in earlier.rows}
    if any(each.any() for each in is_touched.values()):
        part = among_nodes(data.keeping(links), is_needed)
        scorer = encoder.reindexed({name: np.flatnonzero(mask) for name, mask in is_needed.items()}).scorer(part)
        assert isinstance(scorer, InnerProductScorer)
        for name, mask in is_touched.items():
            means[name][mask] = scorer.embeddings[name][mask[is_needed[name]]]
    return means


def _step_out(data: Dataset, is_inside: Mapping[str, Mask]) -> tuple[dict[str, Mask], dict[Relation, Mask]]:
    """The nodes together with their neighbours, and their links."""
    reached, followed = {name: mask.copy() for name, mask in is_inside.items()}, {}
    for relation, links in data.links.items():
        chosen = is_inside[relation.source_type][links.source] | is_inside[relation.target_type][links.target]
        reached[relation.source_type][links.source[chosen]] = reached[relation.target_type][links.target[chosen]] = True
        followed[relation] = chosen
    return reached, followed


def patched_linear(old: LinearModel, matrix: sp.csr_matrix, earlier: Earlier, relation: Relation) -> LinearModel | None:
    """X B with the new links X and the old B of targets by targets. None where the model has to be solved again."""
    links, blend = old.factors
    if is_wide(matrix) or isinstance(links, np.ndarray) or not isinstance(blend, np.ndarray):
        return None
    rows: Ints = earlier.rows[relation.target_type]
    if not np.array_equal(rows, np.arange(len(blend))):
        blend = np.pad(blend.T, (0, 1))[np.ix_(rows, rows)].T
    if matrix.getnnz(axis=0)[blend.diagonal() == 0].max(initial=0) > MOST_UNSOLVED_LINKS:
        return None
    return LinearModel((matrix, blend))
