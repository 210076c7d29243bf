"""Whether probabilities, answer sets and uncertainty keep their word, on links that the model was never given.

python -m perf.probabilities hetionet binds --seed 1
"""

from functools import partial

import click
import numpy as np
import pandas as pd

import dgl_hvgae as hv
from dgl_hvgae.calibration.checks import TopK, check_promises
from dgl_hvgae.calibration.diagnostics import CHECKED_COVERAGE, CalibrationDiagnostics
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE, excluded_pairs
from dgl_hvgae.graph.links import Part
from dgl_hvgae.scoring.queries import HeldOut
from dgl_hvgae.scoring.ranks import rank_answers
from dgl_hvgae.scoring.scorer import blocks
from perf.generate import edge_table

ENDS = ["source", "target"]


def given_and_missing(source: str, relation: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A plain edge table without a random tenth of one relation, and that tenth."""
    edges = edge_table(hv.load_dataset(source)).to_pandas()
    is_missing = (edges.relation == relation) & (np.random.default_rng(seed).random(len(edges)) < DEFAULT_MISSING_SHARE)
    return edges[~is_missing], edges[is_missing]


def coverage(model: hv.TrainedModel, source: np.ndarray, target: np.ndarray) -> dict[str, float]:
    """By each link's place in its source's ranking, which spares writing out every set."""
    relation = model.relation()
    size, excluded = model.calibration.set_size(relation, CHECKED_COVERAGE), excluded_pairs(model.data, relation)
    nodes, asker = np.unique(source, return_inverse=True)
    covered = 0
    for block in blocks(len(nodes), excluded.shape[1]):
        rows, entry = model.scorer.rows(relation, nodes[block], excluded[nodes[block]]), asker - block.start
        is_here = (entry >= 0) & (entry < len(rows))
        cut = np.partition(rows, -size, axis=1)[:, -size]
        covered += np.count_nonzero(rows[entry[is_here], target[is_here]] >= cut[entry[is_here]])
    return {"covered": covered / len(source), "set size": size, "candidates": excluded.shape[1]}


def halves(top: pd.DataFrame, degree: pd.Series, seed: int) -> dict[str, float]:
    """Over all sources, as nobody knows beforehand which of them lack a link."""
    lists = top[top["rank"] <= 10].groupby("source")
    each = lists.agg(precision=("found", "mean"), sure=("probability", "mean"))
    each = each.assign(degree=degree).fillna(0).sample(frac=1, random_state=seed)
    figures = {"precision@10": each.precision.mean()}
    for title, column in (("surest half", "sure"), ("highest-degree half", "degree")):
        figures[title] = each.sort_values(column, ascending=False, kind="stable").precision[: len(each) // 2].mean()
    return figures


def on_test_links(model: hv.TrainedModel) -> dict[str, float]:
    """What `hvgae eval` checks, without the time that its baselines take."""
    held = HeldOut(model.data, Part.TEST)
    queries, scorer = held.queries(model.relation()), model.fitted.held_out_scorer
    top = TopK(queries)
    ranks = rank_answers(scorer, queries, top.note)
    calibration = model.fitted.held_out_calibration
    diagnostics = CalibrationDiagnostics(held, scorer, calibration, top)
    promises, sets = check_promises(held, scorer, calibration, top, ""), diagnostics.answer_sets(ranks)
    uncertainty = diagnostics.uncertainty(partial(model.model.sampled_scorers, model.data.before_test, seed=0))
    figures = {"promised/found": promises["promised"] / promises["found"], "covered": sets["covered"]}
    return figures | pd.json_normalize(uncertainty, sep=" ").iloc[0].dropna().to_dict()


@click.command(help=__doc__)
@click.argument("source")
@click.argument("relation")
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Which links are missing.")
def main(source: str, relation: str, name: str, seed: int) -> None:
    given, missing = given_and_missing(source, relation, seed)
    model = hv.fit(given, name, targets=relation, seed=seed)

    top = model.predict(top_k=20)
    top["found"] = pd.MultiIndex.from_frame(top[ENDS]).isin(pd.MultiIndex.from_frame(missing[ENDS]))
    types = model.relation().ends()
    rows = np.array([model.data.nodes[entry].rows(missing[end]) for entry, end in zip(types, ENDS, strict=True)])
    figures = {
        "promised/found": top.probability.sum() / top.found.sum(),
        **coverage(model, *rows[:, (rows >= 0).all(axis=0)]),
        **halves(top, given.source[given.relation == relation].value_counts(), seed),
    }
    for links, entry in (("missing", figures), ("test", on_test_links(model))):
        click.echo(f"{links} links: " + ", ".join(f"{title} {value:.5g}" for title, value in entry.items()))
    bands = top.groupby(pd.cut(top.probability, [0, 0.01, 0.03, 0.1, 0.3, 1]), observed=True)
    click.echo(bands.agg(pairs=("found", "size"), promised=("probability", "mean"), found=("found", "mean")).round(4))


if __name__ == "__main__":
    main()
