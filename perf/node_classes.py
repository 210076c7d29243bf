"""Predicting a film's genre on IMDB and a paper's subject on Cora from a fifth of the labels, beside a GCN.

python -m perf.node_classes imdb cora
"""

from collections import defaultdict
from collections.abc import Iterator

import click
import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch.nn.functional import cross_entropy, dropout

import dgl_hvgae as hv
from dgl_hvgae.datasets import imdb, planetoid
from dgl_hvgae.datasets.assemble import read_columns
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.evaluation.linear_probe import f1_scores, probe, stratified_folds
from dgl_hvgae.graph.arrays import Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.heterograph import to_tensor

GCN_WIDTH, GCN_EPOCHS = 64, 200


def known_classes(source: str) -> tuple[str, Ints]:
    """The labelled node type and each node's class. A film's class is the first of its genres that MAGNN keeps."""
    if source != "imdb":
        return "paper", planetoid.subjects(source)
    columns = read_columns(fetch("imdb") / "movie_metadata.csv", "genres", "director_name", "actor_1_name")
    rows = (listed.split("|") for listed, director, actor in zip(*columns, strict=True) if director and actor)
    genres = [next(genre for genre in row if genre in imdb.GENRES) for row in rows if imdb.GENRES.intersection(row)]
    return "movie", np.unique(genres, return_inverse=True)[1]


def gcn_epochs(data: Dataset, node_type: str, classes: Ints, is_training: Mask, seed: int) -> Iterator[Ints]:
    """The predictions after each epoch of Kipf and Welling's two-layer GCN, on the graph with its types erased."""
    from dgl_hvgae.compat import dgl

    types = [node_type, *(name for name in data.nodes if name != node_type)]
    first = dict(zip(types, np.cumsum([0, *(len(data.nodes[name]) for name in types)]), strict=False))
    features = sp.vstack([data.features(name) for name in types], format="csr")
    ends = np.hstack(
        [
            [links.source + first[relation.source_type], links.target + first[relation.target_type]]
            for relation, links in data.links.items()
        ]
    )
    graph = dgl.add_self_loop(dgl.to_bidirected(dgl.graph(tuple(torch.from_numpy(ends)), num_nodes=features.shape[0])))
    torch.manual_seed(seed)
    inputs, wanted = to_tensor(features).coalesce(), torch.from_numpy(classes[is_training])
    project = torch.nn.Linear(features.shape[1], GCN_WIDTH, bias=False)  # GraphConv's weight takes no sparse input
    hidden, output = (
        dgl.nn.GraphConv(GCN_WIDTH, GCN_WIDTH, weight=False),
        dgl.nn.GraphConv(GCN_WIDTH, classes.max() + 1),
    )
    optimiser = torch.optim.Adam(torch.nn.ModuleList([project, hidden, output]).parameters(), 0.01, weight_decay=5e-4)
    for _ in range(GCN_EPOCHS):
        states = hidden(graph, torch.sparse.mm(inputs, project.weight.T)).relu()
        with torch.no_grad():
            predicted = output(graph, states)[: len(classes)].argmax(1).numpy()
        yield predicted
        optimiser.zero_grad()
        cross_entropy(output(graph, dropout(states))[: len(classes)][is_training], wanted).backward()
        optimiser.step()


def gcn(data: Dataset, node_type: str, classes: Ints, is_test: Mask, is_validation: Mask, seed: int) -> Ints:
    """The validation nodes choose the number of epochs, for which it is then trained on all but the test nodes."""
    trial = gcn_epochs(data, node_type, classes, ~is_test & ~is_validation, seed)
    best = np.argmax([np.sum((predicted == classes)[is_validation]) for predicted in trial])
    final = gcn_epochs(data, node_type, classes, ~is_test, seed)
    return next(predicted for epoch, predicted in enumerate(final) if epoch == best)[is_test]


def measure(source: str, model: str, seed: int) -> Iterator[tuple[str, dict[str, float]]]:
    data, (node_type, classes), rng = hv.load_dataset(source), known_classes(source), np.random.default_rng(seed)
    labels = pd.DataFrame({"type": node_type, "id": data.nodes[node_type].ids.to_pylist(), "label": classes})
    is_test, is_validation = stratified_folds(classes, rng) > 0, np.zeros(len(classes), bool)
    is_validation[~is_test] = stratified_folds(classes[~is_test], rng) == 0
    unsupervised = hv.fit(data, model, seed=seed)
    supervised = hv.fit(data, model, seed=seed, labels=labels[~is_test])
    means = unsupervised.embed(node_type).filter(like="mu_").to_numpy()
    predictions = {
        "the majority class": np.full(is_test.sum(), np.bincount(classes[~is_test]).argmax()),
        "attributes, linear probe": probe(data.features(node_type), classes, is_test, is_validation),
        "GCN": gcn(data, node_type, classes, is_test, is_validation, seed),
        f"{model}, linear probe": probe(means, classes, is_test, is_validation),
        f"{model} --labels": supervised.embed(node_type).label.to_numpy(int)[is_test],
    }
    for name, predicted in predictions.items():
        yield name, f1_scores(classes[is_test], predicted)
    scored = unsupervised.evaluate(labels=labels, baselines=False, audit=False).labels["types"][node_type]
    for name, figures in ((model, scored), ("attributes", scored["baselines"]["attributes"])):
        yield f"eval --labels, all labels: {name}", {key: figures[key] for key in ("macro_f1", "micro_f1", "nmi")}


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Choice(["imdb", "cora", "citeseer"]))
@click.option("--model", default="h-gvae", show_default=True)
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True)
def main(sources: tuple[str, ...], model: str, seeds: int) -> None:
    for source in sources:
        runs = defaultdict(list)
        for seed in range(seeds):
            for name, figures in measure(source, model, seed):
                runs[name].append(figures)
        table = pd.DataFrame({name: pd.DataFrame(rows).agg(["mean", "std"]).unstack() for name, rows in runs.items()})
        click.echo(f"{source}\n{table.T.round(3).to_string(na_rep='')}\n")


if __name__ == "__main__":
    main()
