"""hvgae predict"""

import os
import warnings
from pathlib import Path
from typing import Any

import click

from hvgae_cli import common
from hvgae_cli.formatting import check_output, deliver

LIST_OPTIONS = {"top_k", "coverage", "sources", "targets", "reverse", "doubtful", "new_only"}
FILTER_OPTIONS = {"among", "exclude", "include_known"}
TABLE = click.Path(path_type=Path, readable=False)
why_option = click.option(
    "--why", is_flag=True, help="Add the path, or a forecast's reason, that speaks most for each pair."
)
via_option = click.option(
    "--via", multiple=True, metavar="REL", help="Show only paths along this relation; repeat it for more."
)
EXAMPLES = common.examples(
    "hvgae predict run --relation likes --top-k 10 --source 42",
    "hvgae predict run --relation likes --top-k 20 -o suggestions.csv",
    "hvgae predict run --relation likes --like 6 --like 608 --attribute age=34",
    "hvgae predict run --relation likes --among in_stock.csv --exclude shown.csv",
    "hvgae predict run --relation likes --pairs pairs.csv",
    "hvgae predict run --relation likes --source 42 --why",
    "hvgae predict run --relation treats --source 42 --why --via binds --via associates",
    "hvgae predict run --relation likes --doubtful 20",
    "hvgae predict forecast --target 85123A --top-k 500 --new-only",
)


def chosen(options: dict[str, Any]) -> dict[str, Any]:
    """Without the options, flags and repeatable options that were left out."""
    return {name: value for name, value in common.given(options).items() if value is not False and value != ()}


def _attributes(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    attributes = {}
    for text in given:
        name, has_value, value = text.partition("=")
        if not has_value or name in attributes:
            raise click.BadParameter(f"Write NAME=VALUE, with each name once; got {text!r}.")
        attributes[name] = value
    return attributes or None


@click.command("predict", epilog=EXAMPLES)
@common.run_argument
@common.relation_option
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Suggest K links for each source.  [default: 10]")
@click.option("--source", "sources", multiple=True, metavar="ID", help="Only for this source; repeat it for more.")
@click.option("--like", multiple=True, metavar="ID", help="For a new source that has a link to ID; repeat it for more.")
@click.option(
    "--attribute",
    "attributes",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_attributes,
    help="For a new source with this attribute; repeat it for more.",
)
@click.option("--among", type=TABLE, metavar="FILE", help="Suggest only the ids in this table.")
@click.option("--exclude", type=TABLE, metavar="FILE", help="Never suggest the ids, or source,target pairs, in it.")
@click.option("--include-known", is_flag=True, help="List known links too, scored as if hidden, in the column known.")
@click.option("--new-only", is_flag=True, help="Keep repeats out of a forecast's lists.")
@click.option("--reverse", is_flag=True, help="Suggest sources for each target instead.")
@click.option("--target", "targets", multiple=True, metavar="ID", help="Suggest sources for this target.")
@click.option(
    "--pairs",
    type=TABLE,
    help="Score the pairs in this table, with the columns source and target, in its order.",
)
@click.option(
    "--coverage",
    type=float,
    metavar="P",
    help="In place of --top-k: as many links as it takes to hold a source's missing link with this probability.",
)
@click.option(
    "--doubtful",
    type=click.IntRange(1),
    metavar="K",
    help="In place of new links: the K known links that the rest of the graph supports least.",
)
@common.missing_share_option
@click.option("--intervals", is_flag=True, help="Add each probability's 90% interval, and the source's uncertainty.")
@why_option
@via_option
@common.data_option
@common.table_option
def command(
    run: Path, relation: str | None, pairs: Path | None, newer: str | None, output: Path | None, **options: Any
) -> None:
    """Suggest new links, score given pairs, or list doubtful links.

    Writes source, target, rank, score and probability under your own ids. Every known link is evidence, and none
    is suggested. A forecast suggests repeats too, and marks them in the column repeat.
    """
    options = chosen(options)
    if pairs and options.keys() & LIST_OPTIONS:
        raise click.UsageError(
            "--pairs names both ends. Leave out --top-k, --coverage, --doubtful, --new-only, --source, --target and "
            "--reverse."
        )
    if "doubtful" in options and options.keys() & {"top_k", "coverage", "reverse", "new_only"}:
        raise click.UsageError(
            "--doubtful gives one list of known links. Leave out --top-k, --coverage, --new-only and --reverse."
        )
    if options.keys() & {"like", "attributes"} and (pairs or options.keys() & {"sources", "targets", "doubtful"}):
        raise click.UsageError(
            "--like and --attribute describe a new node. Leave out --source, --target, --pairs and --doubtful."
        )
    if options.keys() & FILTER_OPTIONS and (pairs or "doubtful" in options):
        raise click.UsageError(
            "--among, --exclude and --include-known shape lists of suggestions. Leave out --pairs and --doubtful."
        )
    if "TORCHELASTIC_RUN_ID" in os.environ or os.environ.get("WORLD_SIZE", "1") != "1":
        if pairs or options.keys() & {"doubtful", "like", "attributes"}:
            raise click.UsageError("torchrun shares out sources. Run --pairs, --doubtful and --like in one process.")
        if output is None or str(output) == "-" or output.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx"):
            raise click.UsageError("Under torchrun, predict writes a folder of Parquet parts. Name it with -o FOLDER.")
        _share_out(run, relation, newer, output, options)
        return
    check_output(output, pairs, newer, options.get("among"), options.get("exclude"))
    predictor = common.open_predictor(run, newer)
    if pairs:
        deliver(predictor.predict_pairs_blocks(relation, pairs, **options), output)
    elif "doubtful" in options:
        deliver(predictor.doubtful_blocks(relation, options.pop("doubtful"), **options), output)
    else:
        deliver(predictor.predict_blocks(relation, **options), output)


def _share_out(run: Path, relation: str | None, newer: str | None, folder: Path, options: dict[str, Any]) -> None:
    import torch

    from dgl_hvgae.api.sharing import predict_parts
    from dgl_hvgae.errors import HvgaeWarning
    from dgl_hvgae.storage.folder import MANIFEST, checksum
    from dgl_hvgae.training.process_group import joined_group

    with joined_group(torch.device("cpu"), "Start the job again.") as group:
        if group.rank:  # the first process gives the same warnings
            warnings.simplefilter("ignore", HvgaeWarning)
        predictor = common.open_predictor(run, newer)
        files = [run / MANIFEST, *(value for value in options.values() if isinstance(value, Path))]
        contents = [checksum(file.read_bytes()) for file in files if file.is_file()]
        group.check_same(repr((relation, sorted(options.items()), contents, predictor.data)))
        predict_parts(predictor, relation, folder, group, **options)
