"""hvgae update"""

from dataclasses import asdict
from pathlib import Path

import click

from dgl_hvgae.text import printable
from hvgae_cli import common

EXAMPLES = common.examples(
    "hvgae update run today.csv -o run2",
    "hvgae update run exports/today -o run --force",
    "hvgae update run --remove leavers.csv -o run --force",
)
path_type = click.Path(path_type=Path, readable=False)


@click.command("update", epilog=EXAMPLES)
@common.run_argument
@click.argument("new_rows", nargs=-1, type=path_type)
@common.folder_options("run")
@click.option(
    "--remove",
    multiple=True,
    metavar="ROWS",
    type=path_type,
    help="A table of links to remove, or of nodes by type and id, which go with all their links. Repeat it for more.",
)
@click.option("--again", is_flag=True, help="Add the rows even if the run seems to have them already.")
@common.json_option
def command(
    run: Path,
    new_rows: tuple[Path, ...],
    output: Path,
    force: bool,
    remove: tuple[Path, ...],
    again: bool,
    as_json: bool,
) -> None:
    """Add new rows and nodes to a run, or remove some, without training.

    NEW_ROWS holds only the additions: a table with the columns of one that the run was trained on, a folder of such
    tables, or an edge table. The output may be RUN itself, with --force.
    """
    if not new_rows and not remove:
        raise click.UsageError("Give NEW_ROWS, or --remove.")

    from dgl_hvgae.storage.folder import claimed

    # The run is opened under the output's lock, so that of two updates in place neither can undo the other.
    with claimed(output, "run", force) as publish:
        from dgl_hvgae.api.trained import load_model

        updated = load_model(run).update(new_rows, remove=remove, again=again)
        assert updated.changes is not None
        common.print_notes(updated.changes.notes)
        publish(updated.files())
    if as_json:
        about = {"run": str(output), "updates": updated.facts["updates"], "retrain_due": updated.retrain_due}
        common.print_json({**asdict(updated.changes), **about})
        return
    click.echo(printable(f"{updated.changes} Wrote {output}."))
    click.echo(printable(updated.retrain_advice))
