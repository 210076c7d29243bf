"""hvgae eval"""

from pathlib import Path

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
    help="What the headline AUC and AP tell test links from. Typed, degree and hard are always shown.",
)
@click.option(
    "--sources",
    type=click.IntRange(min=1),
    default=MOST_RANKED_SOURCES,
    show_default=True,
    metavar="N",
    help="Rank a seeded sample of this many sources where a relation has more.",
)
@click.option("--baselines/--no-baselines", default=True, help="Compare with simple methods, and check probabilities.")
@click.option("--audit/--no-audit", default=True, help="Look for what gives test links away.")
@common.json_option
def command(run: Path, negatives: str, sources: int, baselines: bool, audit: bool, as_json: bool) -> None:
    """Judge a run on its test links, beside simple baselines.

    Each test link is ranked against all candidates, with only the training links as evidence.
    """
    from dgl_hvgae.api.loading import load_model

    evaluation = load_model(run).evaluate(negatives=negatives, sources=sources, baselines=baselines, audit=audit)
    if as_json:
        common.print_json(evaluation.to_dict())
    else:
        click.echo(evaluation)
