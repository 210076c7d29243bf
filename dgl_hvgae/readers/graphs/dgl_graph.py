"""DGL graphs, with the fields that DGL's own datasets and conversions use."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Features, Floats, Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.attributes.numeric import finite_features
from dgl_hvgae.readers.graphs.numbered import noted_links, numbered_dataset
from dgl_hvgae.readers.table import counted, listed

# "_TYPE" is dgl.NTYPE and dgl.ETYPE, which `dgl.to_homogeneous` sets.
NODE_TYPE_FIELDS = ("_TYPE", "ntype", "node_type")
EDGE_TYPE_FIELDS = ("_TYPE", "etype", "edge_type", "rel_type")
UNNAMED_TYPES = ("_N", "_E")
# In DGL's knowledge graphs, a plain mask also covers the added reverse edges, and an `edge_mask` does not.
PLAIN_MASKS = {
    "train_mask": Part.TRAIN,
    "val_mask": Part.VALIDATION,
    "valid_mask": Part.VALIDATION,
    "test_mask": Part.TEST,
}
MASKS = PLAIN_MASKS | {name.replace("_", "_edge_"): part for name, part in PLAIN_MASKS.items()}


def read_dgl(graph: Any) -> Dataset:
    """The graph with `feat` on nodes, `weight`, `time` and masks on edges, and the types that fields give to both."""
    if graph.is_block:
        raise InputError("This DGL graph is a sampled block. Pass the whole graph.")
    notes: list[str] = []
    nodes, links, typings = {}, {}, {}
    for name in graph.ntypes:
        fields = graph.nodes[name].data
        typings[name] = _Typing(name, graph.num_nodes(name), fields, NODE_TYPE_FIELDS, limits.NODE_TYPES)
        features = _features(fields["feat"], f"The feat of {name!r}", notes) if "feat" in fields else None
        for node_type, members in zip(typings[name].names, typings[name].members, strict=True):
            is_whole = features is None or len(members) == features.shape[0]
            ids = as_ids(members).cast("string")
            nodes[node_type] = Nodes(ids, features=features if features is None or is_whole else features[members])
        notes += _unused(name, fields, ["feat", typings[name].field])
    for triple in graph.canonical_etypes:
        whole, fields = Relation(*triple), graph.edges[triple].data
        source, target = (end.cpu().numpy() for end in graph.edges(etype=triple))
        columns = _edge_columns(whole, fields, notes)
        sources, targets = typings[whole.source_type], typings[whole.target_type]
        edge_types = _Typing(whole.name, len(source), fields, EDGE_TYPE_FIELDS, limits.RELATIONS)
        for relation, edges in _relations(whole, edge_types, (sources, source), (targets, target)):
            chosen = {name: column[edges] for name, column in columns.items()}
            ends = sources.rows[source[edges]], targets.rows[target[edges]]
            links[relation] = noted_links(relation, *ends, notes, **chosen)
        notes += _unused(whole, fields, ["weight", "time", edge_types.field, *MASKS])
    return numbered_dataset(nodes, links, notes)


def mask_parts(masks: Mapping[str, Mask]) -> Ints | None:
    """(E,) each edge's `Part` by the `MASKS` that are given, or None if none is.

    An edge in several masks takes the most held-out part. An edge in no mask trains, unless there is a training mask:
    then it is withheld, or is a test edge if there is no test mask.
    """
    if not masks:
        return None
    given = {MASKS[name] for name in masks}
    rest = Part.TRAIN if Part.TRAIN not in given else Part.WITHHELD if Part.TEST in given else Part.TEST
    parts = np.max([np.where(mask, MASKS[name], -1) for name, mask in masks.items()], axis=0)
    for name, mask in masks.items():
        if name not in PLAIN_MASKS and MASKS[name] != Part.TRAIN:
            parts[(parts == MASKS[name]) & ~mask] = Part.WITHHELD
    return np.where(parts < 0, rest, parts).astype(np.int8)


class _Typing:
    """The types into which a field divides the nodes or the edges of one DGL type."""

    def __init__(self, name: str, count: int, fields: Mapping[str, Any], wanted: Sequence[str], most: int) -> None:
        self.field = next((field for field in wanted if field in fields), None)
        self.names, self.codes = [name], np.zeros(count, np.int64)
        self.members, self.rows = [np.arange(count)], np.arange(count)  # `rows`: positions among the `members`
        if self.field is None:
            return
        numbers, codes = np.unique(_column(fields[self.field], self.field, name), return_inverse=True)
        limits.check_limit(f"The {self.field} of {name!r}", len(numbers), most, "types", "Check that it holds no ids.")
        if len(numbers) > 1:
            prefix = "" if name in UNNAMED_TYPES else f"{name}_"
            self.names, self.codes = [f"{prefix}{number}" for number in as_ids(numbers).to_pylist()], codes
            self.members = _positions_by_code(codes)[1]
            for members in self.members:
                self.rows[members] = np.arange(len(members))


def _relations(
    whole: Relation, edge_types: _Typing, *ends: tuple[_Typing, Ints]
) -> Iterator[tuple[Relation, Ints | slice]]:
    """Each combination of types that the edges have, with the positions of its edges."""
    (sources, source), (targets, target) = ends
    shape = (len(sources.names), len(edge_types.names), len(targets.names))
    if shape == (1, 1, 1):
        yield whole, slice(None)
    elif len(source):
        codes = np.ravel_multi_index((sources.codes[source], edge_types.codes, targets.codes[target]), shape)
        for code, edges in zip(*_positions_by_code(codes), strict=True):
            first, middle, last = np.unravel_index(code, shape)
            yield Relation(sources.names[first], edge_types.names[middle], targets.names[last]), edges


def _positions_by_code(codes: Ints) -> tuple[Ints, list[Ints]]:
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return codes[order[starts]], np.split(order, starts[1:])


def _edge_columns(relation: Relation, fields: Mapping[str, Any], notes: list[str]) -> dict[str, Floats]:
    columns = {name: _column(fields[name], name, relation) for name in ("weight", "time") if name in fields}
    parts = mask_parts({name: _column(fields[name], name, relation) != 0 for name in MASKS if name in fields})
    if parts is None:
        return columns
    if withheld := np.count_nonzero(parts == Part.WITHHELD):
        notes.append(f"{relation}: its masks leave {counted(withheld, 'edge')} out of both training and testing.")
    return {**columns, "given_part": parts}


def _features(tensor: Any, where: str, notes: list[str]) -> Features | None:
    tensor = tensor.detach().cpu().float()
    if not tensor.numel():
        return None
    is_dense = str(tensor.layout) == "torch.strided"
    entries = tensor if is_dense else tensor.to_sparse_coo().coalesce()
    numbers = entries.numpy().reshape(len(tensor), -1) if is_dense else entries.values().numpy()
    if missing := np.count_nonzero(np.isnan(numbers)):
        notes.append(f"{where}: took {missing:,} NaN as missing, and put 0 there.")
    numbers = finite_features(numbers, where)
    return numbers if is_dense else sp.csr_matrix((numbers, entries.indices().numpy()), shape=tuple(tensor.shape))


def _column(tensor: Any, name: str, owner: object) -> Floats:
    if tensor.numel() != len(tensor):
        raise InputError(f"The {name} of '{owner}' has the shape {tuple(tensor.shape)}. Give one number for each.")
    return tensor.detach().cpu().double().numpy().ravel()


def _unused(owner: object, fields: Mapping[str, Any], used: list[str | None]) -> list[str]:
    others = [name for name in fields if name not in used]
    return [f"{owner}: did not use the data {listed(others)}."] if others else []
