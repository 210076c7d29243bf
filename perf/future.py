"""Whether probabilities hold for the future: train on the rows up to a moment, and count the links that came next.

python -m perf.future movielens rates --past 0.9 --past 0.8
"""

import warnings

import click
import numpy as np

import dgl_hvgae as hv
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes

TOP_K = 10


def as_it_stood(whole: hv.Dataset, moment: float) -> hv.Dataset:
    """The links before `moment`, without the nodes that came later."""
    past = whole.before(moment)
    rows, links = {name: np.cumsum(past.is_warm(name)) - 1 for name in past.nodes}, {}
    for relation, earlier in past.links.items():
        columns = earlier.rows().columns()
        ends = [rows[name][columns.pop(end)] for name, end in zip(relation.ends(), ("source", "target"), strict=True)]
        links[relation] = merge_links(*ends, within_type=relation.within_type, directed=earlier.directed, **columns)
    return hv.Dataset({name: Nodes(nodes.ids.filter(past.is_warm(name))) for name, nodes in past.nodes.items()}, links)


@click.command(help=__doc__)
@click.argument("source")
@click.argument("relation")
@click.option("--past", "shares", multiple=True, default=[0.9], help="The share of the links that are given.")
def main(source: str, relation: str, shares: tuple[float, ...]) -> None:
    warnings.simplefilter("ignore", hv.HvgaeWarning)
    whole = hv.load_dataset(source)
    target = whole.relation(relation)
    for share in shares:
        start, end = np.quantile(whole.links[target].time, [share, min(share / (1 - DEFAULT_MISSING_SHARE), 1)])
        past, coming = as_it_stood(whole, start), whole.before(end).links[target]
        for kind in ("time", "random"):
            model = hv.fit(past, targets=[target], split=hv.SplitConfig(kind))
            top = model.predict(top_k=TOP_K)
            rows = [
                whole.nodes[name].rows(top[end]) for name, end in zip(target.ends(), ("source", "target"), strict=True)
            ]
            is_found, surest = coming.find(*rows) >= 0, top.probability >= top.probability.quantile(0.9)
            click.echo(
                f"{share:.0%} given, {kind} split: {is_found.sum():,} found; promised / found "
                f"{top.probability.sum() / is_found.sum():.2f}, in the surest tenth "
                f"{top.probability[surest].sum() / is_found[surest].sum():.2f}; "
                f"check {'failed' if model.calibration.of(target).failures else 'passed'}"
            )


if __name__ == "__main__":
    main()
