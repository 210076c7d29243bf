"""Updates beside training again: the quality of their lists, and their cost.

python -m perf.updates quality movielens --target rates
python -m perf.updates quality movielens --target rates --shuffle
python -m perf.updates quality retail/ --target bought --horizon 30d --growth 0.25 --growth 0.5
python -m perf.updates quality generated --growth 0.25 --growth 0.5 --growth 1
python -m perf.updates cost RUN --rows 100 --rows 10000
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import click
import numpy as np
import pandas as pd

import dgl_hvgae as hv
from dgl_hvgae.graph.arrays import Floats, seeded
from dgl_hvgae.graph.history import known_by, positive_events
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.horizon import Horizon
from perf.generate import power_law_graph

TOP_K = 10
MOST_SOURCES = 1500
NEW_NODES = 0.02  # the share of generated rows that name a new node at each end

Result = TypeVar("Result")


@click.group(help=__doc__)
def main() -> None:
    warnings.simplefilter("ignore", hv.HvgaeWarning)


def timed(call: Callable[[], Result]) -> tuple[Result, float]:
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    return call(), time.process_time() - start


def between(links: Links, start: float, end: float) -> Links:
    rows = links.rows()
    if rows.time is None:
        return links
    kept = rows.select((rows.time > start) & (rows.time <= end))
    return merge_links(**kept.columns(), within_type=not links.directed, directed=links.directed)


def coming(whole: hv.Dataset, target: Relation, start: float, end: float, has_repeats: bool) -> "pd.Series":
    """The ids that each source links to in a period."""
    links = whole.links[target]
    rows = positive_events(links, target) if has_repeats else links
    rows = rows.select((rows.time > start) & (rows.time <= end))
    ids = [whole.nodes[name].ids.take(end) for name, end in zip(target.ends(), (rows.source, rows.target), strict=True)]
    return pd.Series(ids[1].to_pylist()).groupby(ids[0].to_pylist()).agg(set)


def ndcg(model: hv.TrainedModel, wanted: "pd.Series") -> Floats:
    """Of each source. One that the model has never seen gets no list, and 0."""
    is_known = model.data.nodes[model.relation().source_type].rows(wanted.index) >= 0
    lists = model.predict(top_k=TOP_K, sources=wanted.index[is_known]).groupby("source").target.agg(list)
    gains = 1 / np.log2(np.arange(TOP_K) + 2)
    found = [[target in wanted[source] for target in lists.get(source, [])] for source in wanted.index]
    return np.array(
        [gains[: len(hits)] @ hits / gains[: len(ids)].sum() for hits, ids in zip(found, wanted, strict=True)]
    )


@main.command()
@click.argument("source")
@click.option("--target", default="buys")
@click.option("--model", default="evidence")
@click.option("--horizon")
@click.option("--first", default=0.4, help="The share of the target's rows that the first training sees.")
@click.option("--growth", multiple=True, default=[0.1, 0.25, 0.5, 1.0], help="The rows since, as a share of those.")
@click.option("--shuffle", is_flag=True, help="Let the links come in random order, with no times.")
def quality(
    source: str, target: str, model: str, horizon: str | None, first: float, growth: tuple[float, ...], shuffle: bool
) -> None:
    """NDCG@10 on what came next, of the first run, of that run updated at each step, and of one trained again."""
    whole = power_law_graph(5000, 100_000) if source == "generated" else hv.load_dataset(source)
    relation = whole.relation(target)
    if shuffle := shuffle or whole.links[relation].time is None:
        undated = {name: replace(links.select(slice(None)), time=None) for name, links in whole.links.items()}
        order = seeded(0, "arrival").permutation(len(undated[relation])).astype(float)
        whole = replace(whole, links={**undated, relation: replace(undated[relation], time=order)})

    def as_given(data: hv.Dataset) -> hv.Dataset:
        return (
            replace(data, links={**data.links, relation: replace(data.links[relation], time=None)}) if shuffle else data
        )

    def fitted(moment: float) -> hv.TrainedModel:
        return hv.fit(as_given(known_by(whole, moment)), model, targets=[relation], horizon=horizon)

    moments = np.quantile(whole.links[relation].rows().time, [first * (1 + share) for share in (0, *growth)])
    stale = updated = fitted(moments[0])
    click.echo("| New rows | Sources | Stale | Updated | Trained again | Difference | Update, s | Training, s |")
    for share, (last, now) in zip(growth, pairwise(moments), strict=True):
        known = known_by(whole, now)
        added = as_given(replace(known, links={name: between(links, last, now) for name, links in known.links.items()}))
        updated, update_seconds = timed(lambda model=updated, added=added: model.update(added, again=True))
        retrained, fit_seconds = timed(lambda now=now: fitted(now))
        wanted = coming(whole, relation, now, now + Horizon.parse(horizon).length if horizon else np.inf, bool(horizon))
        wanted = wanted[known.nodes[relation.source_type].rows(wanted.index) >= 0]
        wanted = wanted.sample(min(len(wanted), MOST_SOURCES), random_state=0)
        figures = [ndcg(each, wanted) for each in (stale, updated, retrained)]
        gap = figures[1] - figures[2]
        cells = [f"{share:.0%}", f"{len(wanted):,}", *(f"{each.mean():.3f}" for each in figures)]
        cells += [f"{gap.mean():+.3f} ± {1.96 * gap.std() / len(gap) ** 0.5:.3f}"]
        click.echo(f"| {' | '.join(cells)} | {update_seconds:.2f} | {fit_seconds:.1f} |")


def generated_rows(model: hv.TrainedModel, count: int) -> pd.DataFrame:
    """An edge table whose ends are as popular as those of the run's links."""
    relation, rng = model.targets[0], seeded(count, "rows")
    links, rows = model.data.links[relation], {"relation": relation.name}
    for role, name, end in zip(("source", "target"), relation.ends(), links.ends(), strict=True):
        ids = model.data.nodes[name].ids.take(rng.choice(end, count)).to_numpy(zero_copy_only=False)
        is_new = rng.random(count) < NEW_NODES
        ids[is_new] = [f"new {at}" for at in rng.integers(1 + is_new.sum() // 3, size=is_new.sum())]
        rows |= {f"{role}_type": name, role: ids}
    extras = {"weight": 1.0, "time": links.last_time() + 1}
    return pd.DataFrame(rows | {name: value for name, value in extras.items() if getattr(links, name) is not None})


@main.command()
@click.argument("run")
@click.option("--rows", "counts", multiple=True, default=[100, 10_000, 300_000])
def cost(run: str, counts: tuple[int, ...]) -> None:
    """CPU seconds to update a run from a file and get its first answer, and then to save it."""
    model = hv.load_model(run)
    source = model.data.nodes[model.targets[0].source_type].ids[0].as_py()
    model.update(generated_rows(model, 10)).predict(model.targets[0], sources=source)  # loads the code
    click.echo("| Change | Until the first answer | Save |")
    with tempfile.TemporaryDirectory() as folder:
        changes = {}
        for count in counts:
            generated_rows(model, count).to_csv(path := Path(folder, f"{count}.csv"), index=False)
            changes[f"{count:,} rows"] = {"new_rows": path}
        other = model.data.nodes[model.targets[0].source_type].ids[1].as_py()
        changes["One source removed"] = {"remove": {model.targets[0].source_type: other}}
        for name, change in changes.items():
            updated, update = timed(lambda change=change: model.update(**change))
            _, answer = timed(lambda updated=updated: updated.predict(model.targets[0], sources=source))
            _, save = timed(lambda updated=updated: updated.save(Path(folder, "run"), force=True))
            click.echo(f"| {name} | {update + answer:.1f} | {save:.1f} |")


if __name__ == "__main__":
    main()
