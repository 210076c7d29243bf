"""hvgae tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dgl_hvgae.config import DEFAULT_MODEL, LOSSES
from dgl_hvgae.errors import StorageError
from dgl_hvgae.inputs import record_input
from dgl_hvgae.storage.folder import check_output_file
from dgl_hvgae.text import printable
from hvgae_cli import common
from hvgae_cli.benchmark import protocol_option
from hvgae_cli.settings import train_config

if TYPE_CHECKING:
    from dgl_hvgae.benchmark import Tuned

EXAMPLES = common.examples(
    "hvgae tune example --model hetsann --trials 20 -o tuned.yaml", "hvgae train example -o run --config tuned.yaml"
)


@click.command("tune", epilog=EXAMPLES)
@common.source_argument
@click.option("--trials", type=int, default=20, show_default=True, help="The first has the starting settings.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tuned.yaml",
    show_default=True,
    help="The file for the best settings; it is rewritten after every trial.",
)
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option("--model", metavar="NAME", help=f"[default: {DEFAULT_MODEL}]")
@common.split_options()
@click.option("--metric", metavar="NAME", help="Such as mrr or ap.  [default: ndcg@20, or auc under published]")
@protocol_option
@click.option("--seed", type=int, help="Seeds the search, the model, and a split that is not stored.  [default: 0]")
@click.option("--epochs", type=int, help="Train exactly this many in each trial.  [default: stop early]")
@click.option("--loss", type=click.Choice(LOSSES), help="[default: auto]")
@click.option(
    "--config",
    "start",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The settings to start from.",
)
@click.option("--option", "options", multiple=True, metavar="NAME=VALUE", help="Hold one of the model's settings.")
@common.json_option
def command(source: str, trials: int, output: Path, force: bool, as_json: bool, **settings: Any) -> None:
    """Search for a model's settings on validation links, and write them for `train --config`."""
    check_output_file(output)
    if settings["start"]:
        record_input(settings["start"])
    if output.exists() and not force:
        raise StorageError(f"{output} exists. Write somewhere else, or replace it with --force.")
    targets, options = settings.pop("targets"), settings.pop("options")
    split = {name: settings.pop(name) for name in ("kind", "validation", "test")}
    search = {name: settings.pop(name) for name in ("metric", "protocol")}
    if search["protocol"] == "published":
        split["kind"] = split["kind"] or "random"
    config = train_config(settings.pop("start"), options, common.given(settings))

    from dataclasses import asdict

    from dgl_hvgae.benchmark import tune

    def report(best: "Tuned") -> None:
        best.save(output)
        figure = best.trials[-1]["validation"]
        outcome = "did not converge" if figure is None else f"{best.metric} {figure:.4f}"
        click.echo(f"Trial {len(best.trials)} of {trials}: {outcome}; best {best.validation:.4f}", err=True)

    data, notes = common.training_data(source, targets, split, config.seed)
    common.print_notes(notes)
    best = tune(data, config, trials, fixed=train_config(None, options, {}).options, on_trial=report, **search)
    if as_json:
        common.print_json({**asdict(best), "protocol": search["protocol"], "output": str(output)})
        return
    start = best.trials[0]["validation"]
    click.echo(
        f"Validation {best.metric} ({search['protocol']}): {start:.4f} at the start, {best.validation:.4f} at best."
    )
    click.echo(printable(f"Wrote {output}. Train with --config {output}, on the same source, targets and split."))
