"""hvgae eval"""

from pathlib import Path
from typing import Any

import click

from dgl_hvgae.choices import DEFAULT_WINDOWS, MOST_RANKED_SOURCES, MOST_WINDOWS, NEGATIVE_KINDS
from hvgae_cli import common

sources_option = click.option(
    "--sources",
    type=click.IntRange(min=1),
    default=MOST_RANKED_SOURCES,
    show_default=True,
    metavar="N",
    help="Rank a seeded sample of this many sources where a relation has more.",
)
both_ends_option = click.option(
    "--both-ends/--source-end",
    default=None,
    help="Also rank each link's source from its target's end.  [default: both ends for triples]",
)
EXAMPLES = common.examples(
    "hvgae eval run",
    "hvgae eval forecast --windows 6",
    "hvgae eval run --negatives hard --json",
    "hvgae eval run --labels classes.csv",
)


@click.command("eval", epilog=EXAMPLES)
@common.run_argument
@click.option(
    "--negatives",
    type=click.Choice(NEGATIVE_KINDS),
    help="What the headline AUC and AP tell test links from. Degree, typed and hard are always shown.  "
    f"[default: {NEGATIVE_KINDS[0]}]",
)
@click.option(
    "--windows",
    type=click.IntRange(1, MOST_WINDOWS),
    metavar="N",
    help=f"For a forecast: the number of last windows to backtest.  [default: up to {DEFAULT_WINDOWS}]",
)
@sources_option
@click.option("--baselines/--no-baselines", default=True, help="Compare with simple methods.")
@both_ends_option
@click.option("--audit/--no-audit", default=True, help="Look for what gives test links away.")
@click.option(
    "--labels",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="A table of type, id and label: also score how well the embeddings tell these classes apart.",
)
@common.json_option
def command(run: Path, as_json: bool, **options: Any) -> None:
    """Judge a run on its test links, beside simple baselines.

    Each test link is ranked against all candidates, by a model that has seen no test link. A forecast gets a
    backtest: each of its last windows is forecast by a model that is fitted on the rows before it.
    """
    from dgl_hvgae.api.trained import load_model

    evaluation = load_model(run).evaluate(**common.given(options))
    if as_json:
        common.print_json(evaluation.to_dict())
    else:
        click.echo(evaluation)
