"""The default model on a knowledge graph's official split, through the public calls alone.

python -m perf.triples FOLDER [--asked FOLDER] [--part valid] [--without BLOCK]
"""

import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

import dgl_hvgae as hv
from dgl_hvgae.api.predictor import Predictor
from dgl_hvgae.graph.arrays import Floats

DEEPEST_RANK = 100
TRIPLE = ["source", "relation", "target"]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _read(folder: Path, part: str) -> pd.DataFrame:
    return pd.read_csv(next(folder.glob(f"{part}.txt*")), sep="\t", names=TRIPLE, dtype=str, na_filter=False)


def _reciprocal_ranks(model: Predictor, asked: pd.DataFrame, true: pd.DataFrame, end: str) -> Floats:
    """Of the `asked` triples of one relation that come back, when the other `true` ones are taken out of the lists."""
    nodes = asked[end].unique()
    depth = DEEPEST_RANK + int(true[true[end].isin(nodes)].groupby(end).size().max())
    lists = model.predict(asked.relation.iloc[0], depth, **{f"{end}s": nodes}).merge(true, how="left")
    lists["filtered"] = 1 + lists.relation.isna().groupby(lists[end]).cumsum()
    ranks = lists.merge(asked).filtered.to_numpy()
    return 1 / ranks[ranks <= DEEPEST_RANK]


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.option("--asked", type=FOLDER, help="Another graph, with its own three parts, to answer on.")
@click.option("--part", type=click.Choice(["valid", "test"]), default="test")
@click.option("--without", multiple=True, help="A block of evidence to leave out.")
def main(folder: Path, asked: Path | None, part: str, without: tuple[str, ...]) -> None:
    given, wanted = (_read(asked or folder, name) for name in ("train", part))
    true = pd.concat([_read(asked or folder, name) for name in ("valid", "test")]).drop_duplicates()
    as_triples = {"source": "head", "target": "tail"}
    started = time.perf_counter()
    trained = hv.fit(_read(folder, "train").rename(columns=as_triples), options={"without": without})
    model = trained.with_data(given.rename(columns=as_triples)) if asked else trained
    nodes, relations = pd.concat([given.source, given.target]), given.relation.unique()
    known = wanted[wanted.source.isin(nodes) & wanted.target.isin(nodes) & wanted.relation.isin(relations)]
    found = np.concatenate(
        [
            _reciprocal_ranks(model, triples, true[true.relation == relation], end)
            for relation, triples in known.groupby("relation")
            for end in ("source", "target")
        ]
    )
    mrr, first, ten = (values.sum() / (2 * len(wanted)) for values in (found, found == 1, found >= 0.1))
    click.echo(f"MRR {mrr:.3f}, Hits@1 {first:.3f}, Hits@10 {ten:.3f}; {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
