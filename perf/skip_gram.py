"""node2vec with our skip-gram kernel, with the same updates in plain Numba, and with gensim.

python -m perf.skip_gram --data cora

Each runs in a new process on one thread. The figures are CPU seconds, the least of a few runs, and validation AUC.
"""

import os
import time
from typing import Any

import click
import numpy as np

import dgl_hvgae as hv
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels import skip_gram
from dgl_hvgae.kernels.backend import kernel
from dgl_hvgae.kernels.skip_gram import ANSWERS, MIDDLE_SLOT, SIGMOID_STEPS
from dgl_hvgae.models.baselines import node2vec
from perf.isolated import isolated


@click.command()
@click.option("--data", default="cora")
@click.option("--repeats", default=2)
def main(data: str, repeats: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    for contender in ("hvgae", "plain Numba", "gensim"):
        seconds, auc = min(isolated(time_fit, contender, data)[0] for _ in range(repeats))
        click.echo(f"{contender:12}{seconds:6.1f} s   AUC {auc:.3f}")


def time_fit(contender: str, data: str) -> tuple[float, float]:
    """Seconds of a whole fit of node2vec, and its validation AUC."""
    if contender == "plain Numba":
        skip_gram._descend = plain_descend
    if contender == "gensim":
        node2vec._skip_gram = gensim_skip_gram
    dataset = hv.load_dataset(data)
    hv.fit(dataset, "node2vec", options={"walks": 1, "length": 5})  # imports and compiles
    started = time.process_time()
    trained = hv.fit(dataset, "node2vec")
    return time.process_time() - started, float(trained.facts["validation"])


@kernel(fastmath=True)
def plain_descend(
    vectors: Floats, outputs: Floats, answers: Ints, starts: Ints, reach: Ints, rates: Floats, sigmoid: Floats
) -> None:
    """The same updates as `skip_gram._descend`, left to Numba's vectoriser."""
    width, terms = vectors.shape[1], np.empty(ANSWERS, np.float32)
    change = np.empty(width, np.float32)
    for walk in range(len(rates)):
        for step in range(starts[walk], starts[walk + 1]):
            for other in range(max(step - reach[step], starts[walk]), min(step + reach[step] + 1, starts[walk + 1])):
                if other == step:
                    continue
                node = np.uint64(answers[other, 0])
                for at in range(ANSWERS):
                    answer, product = np.uint64(answers[step, at]), np.float32(0)
                    for column in range(width):
                        product += vectors[node, column] * outputs[answer, column]
                    slot = min(max(int(product * np.float32(SIGMOID_STEPS) + MIDDLE_SLOT), 0), len(sigmoid) - 1)
                    gain = rates[walk] * (at == 0 or answers[step, at] != answers[step, 0])
                    terms[at] = gain * (np.float32(at == 0) - sigmoid[slot])
                change[:] = 0
                for at in range(ANSWERS):
                    answer, term = np.uint64(answers[step, at]), terms[at]
                    for column in range(width):
                        change[column] += term * outputs[answer, column]
                        outputs[answer, column] += term * vectors[node, column]
                for column in range(width):
                    vectors[node, column] += change[column]


def gensim_skip_gram(adjacency: Any, settings: node2vec.WalkSettings, *_: Any) -> Floats:
    """With one worker, as more would make the result depend on their timing."""
    from gensim.models import Word2Vec

    from dgl_hvgae.compat import dgl

    linked = np.flatnonzero(adjacency.getnnz(axis=1))
    starts = np.random.default_rng(0).permutation(np.repeat(linked, settings.walks))
    walks = node2vec.draw_walks(dgl.from_scipy(adjacency), starts, settings, seed=0).tolist()
    shape = {"vector_size": settings.dimensions, "window": settings.window}
    learned = Word2Vec(walks, sg=1, min_count=0, workers=1, epochs=1, **shape).wv
    vectors = np.tile(learned.vectors.mean(axis=0), (adjacency.shape[0], 1))
    vectors[learned.index_to_key] = learned.vectors
    return vectors


if __name__ == "__main__":
    main()
