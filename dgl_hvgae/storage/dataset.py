"""A dataset as three files. docs/formats.md describes them."""

import json
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.arrays import Features, Floats, Ints
from dgl_hvgae.graph.dataset import Copy, Dataset, Split
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.storage.codec import decode_arrays, encode_arrays, encode_json
from dgl_hvgae.storage.folder import Files
from dgl_hvgae.storage.migration import dataset_from_format_1

DESCRIPTION, NODES, ARRAYS = "dataset.json", "nodes.parquet", "graph.safetensors"
LINK_COLUMNS = ("source", "target", "weight", "time", "given_part")
SPARSE_PARTS = ("data", "indices", "indptr")


def encode_dataset(data: Dataset) -> Files:
    return {
        DESCRIPTION: encode_json(_description(data)),
        NODES: _encode_nodes(data),
        ARRAYS: encode_arrays(dataset_arrays(data)),
    }


def dataset_arrays(data: Dataset) -> dict[str, Floats]:
    """Every array of a dataset. Keys hold positions, because names are the user's free text."""
    arrays, split = {}, data.split
    for at, nodes in enumerate(data.nodes.values()):
        if sp.issparse(nodes.features):
            arrays.update({f"nodes.{at}.features.{part}": getattr(nodes.features, part) for part in SPARSE_PARTS})
        else:
            arrays[f"nodes.{at}.features"] = nodes.features
    for at, (relation, links) in enumerate(data.links.items()):
        for prefix, pairs, parts in (
            (f"links.{at}", links, split.parts if split else {}),
            (f"negatives.{at}", links.negatives, split.negative_parts if split else {}),
        ):
            if pairs is not None:
                arrays.update({f"{prefix}.{column}": getattr(pairs, column) for column in LINK_COLUMNS})
                arrays[f"{prefix}.part"] = parts.get(relation)
        if links.events is not None:
            arrays.update({f"events.{at}.{name}": column for name, column in links.events.columns().items()})
    return {name: array for name, array in arrays.items() if array is not None}


def decode_dataset(files: Files) -> Dataset:
    described, arrays = json.loads(bytes(files[DESCRIPTION])), decode_arrays(files[ARRAYS])
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, array in arrays.items():
        prefix, _, column = key.rpartition(".")
        groups[prefix][column] = array
    links, parts, negative_parts = {}, dict[Relation, Ints](), dict[Relation, Ints]()
    for at, entry in enumerate(described["relations"]):
        relation = Relation(*entry["relation"])
        columns, negatives, events = (groups[f"{kind}.{at}"] for kind in ("links", "negatives", "events"))
        for sides, stored in ((parts, columns), (negative_parts, negatives)):
            if "part" in stored:
                sides[relation] = stored.pop("part")
        links[relation] = Links(
            directed=entry["directed"],
            **columns,
            negatives=Links(directed=entry["directed"], **negatives) if negatives else None,
            events=Events(**events) if events else None,
        )
    nodes = _decode_nodes(described["node_types"], bytes(files[NODES]), arrays)
    data = Dataset(nodes, links, described["name"], tuple(described["notes"]), _relations(described["default_targets"]))
    data = replace(data, reading=described.get("reading"))
    if (stored := described["split"]) is None:
        return data
    copies = tuple(
        Copy(Relation(*each["target"]), Relation(*each["other"]), each["mirrored"]) for each in stored["copies"]
    )
    split = Split(SplitConfig(**stored["config"]), _relations(stored["targets"]), parts, copies, negative_parts)
    if "cutoffs" not in stored:
        return dataset_from_format_1(replace(data, split=split))
    cutoffs = stored["cutoffs"] and tuple(stored["cutoffs"])
    return replace(data, split=replace(split, by_time=_relations(stored["by_time"]), cutoffs=cutoffs))


def _description(data: Dataset) -> dict[str, Any]:
    return {
        "name": data.name,
        "notes": data.notes,
        "node_types": [
            {
                "name": name,
                "count": len(nodes),
                "has_names": nodes.names is not None,
                "feature_width": None if nodes.features is None else nodes.features.shape[1],
                "derived_from": nodes.derived_from,
                "encoding": nodes.encoding,
            }
            for name, nodes in data.nodes.items()
        ],
        "relations": [{"relation": relation, "directed": links.directed} for relation, links in data.links.items()],
        "default_targets": data.default_targets,
        "reading": data.reading,
        "split": data.split
        and {
            "config": asdict(data.split.config),
            "targets": data.split.targets,
            "copies": [copy._asdict() for copy in data.split.copies],
            "by_time": data.split.by_time,
            "cutoffs": data.split.cutoffs,
        },
    }


def _encode_nodes(data: Dataset) -> bytes:
    all_nodes = data.nodes.values()
    columns = {
        "id": [nodes.ids for nodes in all_nodes],
        "name": [pa.nulls(len(nodes)) if nodes.names is None else nodes.names for nodes in all_nodes],
    }
    text = [pa.chunked_array([part.cast(pa.string()) for part in parts], pa.string()) for parts in columns.values()]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_arrays(text, names=list(columns)), sink, use_dictionary=False)
    return sink.getvalue().to_pybytes()


def _decode_nodes(node_types: list[dict[str, Any]], content: bytes, arrays: dict[str, Floats]) -> dict[str, Nodes]:
    table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    nodes, start = {}, 0
    for at, entry in enumerate(node_types):
        rows = table.slice(start, entry["count"])
        start += entry["count"]
        nodes[entry["name"]] = Nodes(
            rows["id"].combine_chunks(),
            rows["name"].combine_chunks() if entry["has_names"] else None,
            _features(arrays, f"nodes.{at}.features", (entry["count"], entry["feature_width"])),
            entry["encoding"],
            entry["derived_from"] and Relation(*entry["derived_from"]),
        )
    return nodes


def _features(arrays: dict[str, Floats], key: str, shape: tuple[int, int]) -> Features | None:
    if f"{key}.indptr" in arrays:
        return sp.csr_matrix(tuple(arrays[f"{key}.{part}"] for part in SPARSE_PARTS), shape=shape)
    return arrays.get(key)


def _relations(triples: list[list[str]]) -> tuple[Relation, ...]:
    return tuple(Relation(*triple) for triple in triples)
