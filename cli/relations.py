"""hvgae relations"""

from pathlib import Path
from typing import Any

import click

from hvgae_cli import common
from hvgae_cli.formatting import check_output, deliver
from hvgae_cli.predict import chosen, via_option, why_option

EXAMPLES = common.examples(
    "hvgae relations run virus disease --top-k 5 --why",
    "hvgae relations run 42 17 --source-type user --target-type film",
)


@click.command("relations", epilog=EXAMPLES)
@common.run_argument
@click.argument("source_id")
@click.argument("target_id")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Only the K most probable rows.  [default: all]")
@click.option("--source-type", metavar="TYPE", help="The first node's type, if several types have its id.")
@click.option("--target-type", metavar="TYPE", help="The second node's type, likewise.")
@common.missing_share_option
@why_option
@via_option
@common.data_option
@common.table_option
def command(run: Path, source_id: str, target_id: str, newer: str | None, output: Path | None, **options: Any) -> None:
    """Rank the relations that could link two nodes.

    Writes a row for each relation and direction that fits them, the most probable first. A known link is scored as
    if it were unknown, and marked.
    """
    check_output(output, newer)
    predictor = common.open_predictor(run, newer)
    deliver(predictor.predict_relations_blocks(source_id, target_id, **chosen(options)), output)
