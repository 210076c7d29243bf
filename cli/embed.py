"""hvgae embed"""

from pathlib import Path

import click

from hvgae_cli import common
from hvgae_cli.formatting import check_output, deliver


@click.command("embed", epilog=common.examples("hvgae embed run -o embeddings.parquet"))
@common.run_argument
@click.option("--type", "node_type", metavar="TYPE", help="Only the nodes of this type.")
@common.data_option
@common.table_option
def command(run: Path, node_type: str | None, newer: str | None, output: Path | None) -> None:
    """Write each node's embedding and its deviation.

    The columns are type, id, name where there are names, mu_0, mu_1, ... and sigma_0, sigma_1, ...
    """
    check_output(output, newer)
    deliver(common.open_predictor(run, newer).embed_blocks(node_type), output)
