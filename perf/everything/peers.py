"""The same work in the libraries that a user would otherwise take."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import dgl_hvgae as hv
from dgl_hvgae.models.baselines.untyped import untyped_adjacency
from perf.everything.plan import EPOCHS, READING, RECIPE_EPOCHS, TOP_K
from perf.everything.stopwatch import Cost, Stopwatch
from perf.generate import BUYS
from perf.preprocess import time_pandas

TIMED_EPOCHS = 5
WIDTH = 16  # of the auto-encoders' codes
TIMED_WALKS = 2000
Work = tuple[Callable[[], object], float]  # a sample of the work, and how many such make the whole


def time_peer(folder: Path, name: str) -> Stopwatch:
    data, watch = hv.split_dataset(hv.load_dataset(folder)), Stopwatch()
    if name == READING:
        work, times = partial(time_pandas, folder / "edges.csv", "c"), 1.0
    else:
        work, times = PEERS[name](data) if name in PEERS else _pyg(data, name)
    watch.time(name, work)
    watch[name] = Cost(times * watch[name].seconds, watch[name].megabytes)
    return watch


def _pyg(data: hv.Dataset, name: str) -> Work:
    from perf.everything.pyg import training_epoch

    epoch = training_epoch(data, name)
    epoch()
    return lambda: [epoch() for _ in range(TIMED_EPOCHS)], EPOCHS / TIMED_EPOCHS


def _recipe(data: hv.Dataset) -> Work:
    """For the main target alone."""
    from perf.recipe import train_recipe

    epochs = 4 * TIMED_EPOCHS  # so that setting up counts for little
    return partial(train_recipe, data.training, BUYS, epochs), RECIPE_EPOCHS / epochs


def _gensim(data: hv.Dataset) -> Work:
    """Skip-gram alone, on every core; the walks and the regression come free."""
    from gensim.models import Word2Vec

    from dgl_hvgae.compat import dgl
    from dgl_hvgae.models.baselines.node2vec import WalkSettings, draw_walks

    adjacency, settings = untyped_adjacency(data.training), WalkSettings()
    starts = np.random.default_rng(0).permutation(np.repeat(np.flatnonzero(adjacency.getnnz(axis=1)), settings.walks))
    walks = draw_walks(dgl.from_scipy(adjacency), starts, settings, seed=0).tolist()
    model = Word2Vec(vector_size=settings.dimensions, window=settings.window, sg=1, min_count=0, workers=os.cpu_count())
    model.build_vocab(walks)
    sample = walks[:TIMED_WALKS]
    return lambda: model.train(sample, total_examples=len(sample), epochs=1), len(walks) / len(sample)


def _scikit_learn(data: hv.Dataset) -> Work:
    """With LOBPCG: its default solver factorises the Laplacian, which takes far longer on these graphs."""
    from sklearn.manifold import spectral_embedding

    from dgl_hvgae.models.baselines.spectral import TOLERANCE, SpectralSettings

    settings = {"n_components": SpectralSettings.dimensions, "eigen_solver": "lobpcg", "eigen_tol": TOLERANCE}
    return partial(spectral_embedding, untyped_adjacency(data.training), random_state=0, **settings), 1


def _codes(data: hv.Dataset) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {name: rng.standard_normal((len(nodes), WIDTH), np.float32) for name, nodes in data.nodes.items()}


def _implicit(data: hv.Dataset) -> Work:
    """Row numbers and scores only, from ready embeddings, without the known links."""
    from implicit.cpu.topk import topk

    codes, known = _codes(data), data.adjacency(BUYS)
    return partial(topk, codes[BUYS.target_type], codes[BUYS.source_type], TOP_K, filter_query_items=known), 1


def _pykeen(data: hv.Dataset) -> Work:
    from perf.ranking import PYKEEN_BATCHES, with_pykeen

    runs = [with_pykeen(data, _codes(data), PYKEEN_BATCHES[-1], relation) for relation in data.targets]
    return lambda: [run() for run in runs], 1


PEERS = {
    "PyG recipe": _recipe,
    "gensim": _gensim,
    "scikit-learn": _scikit_learn,
    "implicit": _implicit,
    "PyKEEN": _pykeen,
}
