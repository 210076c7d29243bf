"""hvgae compare"""

from pathlib import Path
from typing import Any

import click

from hvgae_cli import common
from hvgae_cli.eval import both_ends_option, sources_option


@click.command("compare", epilog=common.examples("hvgae compare run other-run", "hvgae compare runs/* --json"))
@click.argument("runs", metavar="RUN RUN...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@sources_option
@both_ends_option
@common.json_option
def command(runs: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Set runs on one split side by side.

    All are asked for the same test links, and a difference counts only where it is larger than chance.
    """
    from dgl_hvgae.api.comparing import compare

    comparison = compare(runs, **options)
    if as_json:
        common.print_json(comparison.to_dict())
    else:
        click.echo(comparison)
