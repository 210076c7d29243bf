"""hvgae preprocess"""

from pathlib import Path
from typing import Any

import click

from dgl_hvgae.text import printable
from hvgae_cli import common
from hvgae_cli.formatting import aligned

MOST_RELATIONS_SHOWN = 40


@click.command(
    "preprocess",
    epilog=common.examples(
        "hvgae preprocess example -o dataset", "hvgae preprocess graph.yaml -o dataset --target bought --split time"
    ),
)
@common.source_argument
@common.folder_options("dataset")
@common.split_options()
@click.option("--seed", type=int, help="Seeds the split.  [default: 0]")
@common.json_option
def command(source: str, output: Path, force: bool, targets: tuple[str, ...], as_json: bool, **split: Any) -> None:
    """Read tables once, hold out links, and save the dataset.

    SOURCE is a built-in name, a table with the columns source_type, source, relation, target_type and target,
    or a graph.yaml that describes your own tables.
    """
    from dgl_hvgae.api.loading import load_dataset
    from dgl_hvgae.api.summary import summarise
    from dgl_hvgae.storage.dataset import encode_dataset
    from dgl_hvgae.storage.folder import claimed

    with claimed(output, "dataset", force) as publish:
        data, split_notes = common.split_as_asked(load_dataset(source), targets, split)
        publish(encode_dataset(data))
    summary = {**summarise(data), "notes": [*data.notes, *split_notes]}
    if as_json:
        common.print_json(summary)
        return
    click.echo(_tables(summary))
    common.print_notes(summary["notes"], err=False)
    click.echo(
        printable(f"Wrote {output}, with a {summary['split']['kind']} split of seed {summary['split']['seed']}.")
    )


def _ends(relation: dict[str, Any]) -> str:
    return f"{relation['source_type']} {'->' if relation['directed'] else '--'} {relation['target_type']}"


def _tables(summary: dict[str, Any]) -> str:
    nodes = [(name, each["nodes"], each["features"] or None) for name, each in summary["node_types"].items()]
    relations = summary["relations"]
    counts = ["links", "train", "validation", "test"]
    counts += [count for count in ("withheld", "known_negatives") if any(each[count] for each in relations.values())]
    links = [(name, _ends(each), *(each[count] or None for count in counts)) for name, each in relations.items()]
    if len(links) > MOST_RELATIONS_SHOWN:
        rest = list(relations.values())[MOST_RELATIONS_SHOWN - 1 :]
        totals = [sum(each[count] for each in rest) for count in counts]
        links[MOST_RELATIONS_SHOWN - 1 :] = [(f"({len(rest):,} more)", "", *totals)]
    titles = ["relation", "ends", *(count.replace("_", " ") for count in counts)]
    return f"{aligned(['node type', 'nodes', 'features'], nodes)}\n\n{aligned(titles, links)}\n"
