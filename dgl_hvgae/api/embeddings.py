"""Each node's μ and σ as rows of output."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import TrainingError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import blocks


def embedding_tables(model: Model, data: Dataset, only_type: str | None = None) -> Iterator[pa.Table]:
    """Columns: `type`, `id`, `name` if any node has one, `mu_0`, `mu_1`, ... and `sigma_0`, `sigma_1`, ...

    A model with a method `node_columns(data, node_type, embedding)` adds those columns, such as `cluster`.
    """
    if only_type is not None:
        check_choice("node type", only_type, list(data.nodes))
    chosen = {name: nodes for name, nodes in data.nodes.items() if only_type in (None, name)}
    has_names = any(nodes.names is not None for nodes in chosen.values())
    embeddings = model.embed(data)
    for node_type, nodes in chosen.items():
        mean, deviation = embeddings[node_type]
        if not (np.isfinite(mean).all() and np.isfinite(deviation).all()):
            raise TrainingError(f"The embeddings of {node_type!r} are not finite. Train the model again.")
        described = model.node_columns(data, node_type, embeddings[node_type]) if hasattr(model, "node_columns") else {}
        for block in blocks(len(nodes), 2 * mean.shape[1]):
            ids = nodes.ids[block].cast(pa.string())
            columns = {"type": pa.repeat(node_type, len(ids)), "id": ids}
            if has_names:
                columns["name"] = (pa.nulls(len(ids)) if nodes.names is None else nodes.names[block]).cast(pa.string())
            columns.update({name: values[block] for name, values in described.items()})
            for prefix, values in (("mu", mean), ("sigma", deviation)):
                by_dimension = np.ascontiguousarray(values[block].T, np.float32)
                columns.update({f"{prefix}_{at}": column for at, column in enumerate(by_dimension)})
            yield pa.table(columns)
