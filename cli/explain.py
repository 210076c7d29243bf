"""hvgae explain"""

from pathlib import Path
from typing import Any

import click

from hvgae_cli import common
from hvgae_cli.predict import chosen, via_option

EXAMPLES = common.examples(
    "hvgae explain run --relation binds DB00945 5743",
    "hvgae explain run --json -- -17 42    (after --, an id may start with a dash)",
)


@click.command("explain", epilog=EXAMPLES)
@common.run_argument
@common.relation_option
@click.argument("source_id")
@click.argument("target_id")
@click.option("--paths", type=click.IntRange(1), metavar="N", help="Show up to N paths.  [default: 5]")
@via_option
@common.missing_share_option
@common.data_option
@common.json_option
def command(
    run: Path, relation: str | None, source_id: str, target_id: str, newer: str | None, as_json: bool, **options: Any
) -> None:
    """Show why a pair scores as it does.

    Prints each kind of evidence's share, the paths between the two nodes by name, and attention weights if the model
    has them. A known link is explained as if it were unknown. A forecast gives reasons in terms of time.
    """
    explanation = common.open_predictor(run, newer).explain(relation, source_id, target_id, **chosen(options))
    if as_json:
        common.print_json(explanation.to_dict())
    else:
        click.echo(str(explanation))
