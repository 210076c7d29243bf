"""hvgae eval"""

from pathlib import Path
from typing import Any

import click

from dgl_hvgae.choices import MOST_RANKED_SOURCES, NEGATIVE_KINDS
from hvgae_cli import common


@click.command("eval", epilog=common.examples("hvgae eval run", "hvgae eval run --negatives hard --json"))
@common.run_argument
@click.option(
    "--negatives",
    type=click.Choice(NEGATIVE_KINDS),
    default=NEGATIVE_KINDS[0],
    show_default=True,
    help="What the headline AUC and AP tell test links from. Degree, typed and hard are always shown.",
)
@click.option(
    "--sources",
    type=click.IntRange(min=1),
    default=MOST_RANKED_SOURCES,
    show_default=True,
    metavar="N",
    help="Rank a seeded sample of this many sources where a relation has more.",
)
@click.option("--baselines/--no-baselines", default=True, help="Compare with simple methods.")
@click.option(
    "--both-ends/--source-end",
    default=None,
    help="Also rank each link's source from its target's end.  [default: both ends for triples]",
)
@click.option("--audit/--no-audit", default=True, help="Look for what gives test links away.")
@common.json_option
def command(run: Path, as_json: bool, **options: Any) -> None:
    """Judge a run on its test links, beside simple baselines.

    Each test link is ranked against all candidates, by a model that has seen no test link.
    """
    from dgl_hvgae.api.loading import load_model

    evaluation = load_model(run).evaluate(**options)
    if as_json:
        common.print_json(evaluation.to_dict())
    else:
        click.echo(evaluation)
