"""The exact top 20 of a trained inner-product model, beside faiss's approximate indexes. It needs faiss-cpu.

python -m perf.retrieval
"""

import time

import click
import faiss
import numpy as np
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.scoring.inner_product_top import best_by_tiles
from perf.generate import BUYS, power_law_graph

K = 20
INDEXES = (
    ("HNSW16", "efSearch=32"),
    ("HNSW16", "efSearch=128"),
    ("IVF256,Flat", "nprobe=8"),
    ("IVF256,Flat", "nprobe=32"),
)


@click.command(help=__doc__)
@click.option("--nodes", default=200_000, help="The graph has ten times as many edges.")
@click.option("--epochs", default=50)
def main(nodes: int, epochs: int) -> None:
    trained = hv.fit(
        power_law_graph(nodes, 10 * nodes), "h-gvae", preset="paper", epochs=epochs, options={"learning_rate": 0.03}
    )
    embeddings = trained.model.embed(trained.data)
    sources, targets = (np.ascontiguousarray(embeddings[name].mean) for name in BUYS.ends())
    nothing = sp.csr_matrix((len(sources), len(targets)), dtype=bool)
    best_by_tiles(sources[:1], targets, K, nothing[:1])  # compiles

    started = time.perf_counter()
    exact = best_by_tiles(sources, targets, K, nothing)
    click.echo(f"{len(sources):,} sources, {len(targets):,} targets\n{'':28}{'seconds':>8}{'recall':>8}")
    click.echo(f"{'hvgae':28}{time.perf_counter() - started:8.2f}")
    for kind, effort in INDEXES:
        started, index = time.perf_counter(), faiss.index_factory(targets.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        index.train(targets)
        index.add(targets)
        faiss.ParameterSpace().set_index_parameters(index, effort)
        found, seconds = index.search(sources, K)[1], time.perf_counter() - started
        click.echo(f"{kind:14}{effort:14}{seconds:8.2f}{(exact[:, :, None] == found[:, None]).any(2).mean():8.3f}")


if __name__ == "__main__":
    main()
