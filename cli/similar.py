"""hvgae similar"""

from pathlib import Path

import click

from hvgae_cli import common
from hvgae_cli.formatting import check_output, deliver

EXAMPLES = common.examples(
    "hvgae similar run cinnamon", "hvgae similar run 1 260 --type movie --top-k 20 -o similar.csv"
)


@click.command("similar", epilog=EXAMPLES)
@common.run_argument
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--type", "node_type", metavar="TYPE", help="The type of the nodes. Needed if several types have the ids."
)
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="List up to K nodes for each id.  [default: 10]")
@common.data_option
@common.table_option
def command(
    run: Path, ids: tuple[str, ...], node_type: str | None, top_k: int | None, newer: str | None, output: Path | None
) -> None:
    """List the nodes that are most like the given ones.

    Nodes of one type are alike when they share neighbours and attributes. Writes id, similar, rank and a score between
    0 and 1. A node that has nothing in common with any other gets no rows.
    """
    check_output(output, newer)
    predictor = common.open_predictor(run, newer)
    deliver(predictor.similar_blocks(ids, node_type, **common.given({"top_k": top_k})), output)
