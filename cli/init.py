"""hvgae init"""

import shlex
from pathlib import Path

import click

from dgl_hvgae.errors import InputError, StorageError
from dgl_hvgae.text import printable
from hvgae_cli import common


@click.command(
    "init",
    epilog=common.examples("hvgae init exports", "hvgae init exports --source CustomerID --target SKU -o shop.yaml"),
)
@click.argument("folder", type=click.Path(path_type=Path, exists=True, file_okay=False))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    help="The .yaml file to write.  [default: FOLDER/graph.yaml]",
)
@click.option("--source", metavar="COLUMN", help="The column that links start from. Without a header, its number.")
@click.option("--target", metavar="COLUMN", help="The column that links lead to.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def command(folder: Path, output: Path | None, source: str | None, target: str | None, force: bool) -> None:
    """Draft a graph.yaml from a folder of tables.

    It matches ids across the tables in FOLDER, says what it guessed, and checks that the draft loads.
    """
    from dgl_hvgae.readers.drafting.draft import draft_description
    from dgl_hvgae.readers.drafting.horizon import suggest_horizon
    from dgl_hvgae.storage.atomic import replacing

    output = output or folder / "graph.yaml"
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise click.BadParameter("the name must end in .yaml.", param_hint="--output")
    if output.exists() and not force:
        raise StorageError(f"{output} exists. Give --force to replace it, or another --output.")
    draft = draft_description(folder, source, target)
    with replacing(output) as temporary:
        temporary.write_text(draft.as_yaml(output.parent), encoding="utf-8")
    for guess in draft.guesses:
        click.echo(printable(guess, keep="\n"))
    try:
        data = draft.read()
    except InputError as error:
        raise InputError(f"Wrote {output}, but it does not load yet. {error}") from error
    train = ["hvgae", "train", str(output), "-o", "run"]
    if suggested := suggest_horizon(data):
        is_only_target = len(data.default_targets or data.links) == 1
        train += [*(() if is_only_target else ("--target", suggested.label)), "--horizon", suggested.horizon]
        click.echo(
            printable(
                f"{suggested.repeat_share:.0%} of the rows of '{suggested.label}' repeat an earlier pair. --horizon "
                "forecasts the next period, repeats included; without it, only new pairs are suggested."
            )
        )
    click.echo(printable(f"Wrote {output}. Check it, then run: {shlex.join(train)}"))
