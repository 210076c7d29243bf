"""hvgae train"""

import sys
import time
from pathlib import Path
from typing import Any

import click

from dgl_hvgae.config import DEFAULT_MODEL, DEVICES, LOSSES, PAPER_PRESET
from dgl_hvgae.errors import StorageError
from dgl_hvgae.registry import MODELS, checked_entry, model_names, registered_models
from dgl_hvgae.text import printable
from hvgae_cli import common
from hvgae_cli.settings import train_config

FACTS = {
    "evidence": "Its kinds of evidence are: {evidence}.",
    "evidence_left_out": "Left out, as they added nothing on the validation links: {evidence_left_out}.",
    "windows": "It learned from {windows} windows.",
    "best_epoch": "Epoch {best_epoch} of {epochs} did best on the validation links, and was kept.",
    "decoder": "The decoder is {decoder}.",
    **{name: f"The {name} is {{{name}:g}}." for name in ("beta", "penalty", "confidence")},
}
EXAMPLES = common.examples(
    "hvgae train example -o run",
    "hvgae train shop -o run --target bought --horizon 30d",
    "hvgae train edges.csv -o run --target likes --model hetsann --option learning_rate=0.01",
)


class ListingModels(click.Command):
    """A command whose help lists the models. Those of other packages are looked up only then, and are not imported."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = {name: entry.summary for name, entry in MODELS.items()}
        summaries.update({name: f"from {point.module}" for name, point in registered_models().items()})
        with formatter.section("Models"):
            formatter.write_dl(list(summaries.items()))
        super().format_epilog(ctx, formatter)


@click.command("train", cls=ListingModels, epilog=EXAMPLES)
@common.source_argument
@common.folder_options("run")
@click.option(
    "--model",
    metavar="NAME",
    shell_complete=lambda _context, _option, start: [name for name in model_names() if name.startswith(start)],
    help=f"One of the models below.  [default: {DEFAULT_MODEL}]",
)
@click.option("--preset", type=click.Choice([PAPER_PRESET]), help="The model's published recipe in place of ours.")
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table with the columns type, id and label, which supervises the embeddings.",
)
@click.option(
    "--horizon",
    metavar="PERIOD",
    help="Forecast the events of this period after the last row, repeats included: 12h, 30d, 4w, or a plain number "
    "where the times are plain numbers.",
)
@common.split_options()
@click.option("--seed", type=int, help="Seeds the model, and the split unless it is a stored one.  [default: 0]")
@click.option("--epochs", type=int, help="Train exactly this many, and keep the best.  [default: stop early]")
@click.option("--loss", type=click.Choice(LOSSES), help="[default: auto, from the graph's size]")
@click.option("--device", type=click.Choice(DEVICES), help="[default: auto]")
@click.option(
    "--config",
    "config_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="YAML with any of model, preset, horizon, seed, epochs, loss, device and options. The command line wins.",
)
@click.option("--option", "options", multiple=True, metavar="NAME=VALUE", help="One of the model's settings.")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint of the same command.")
@common.json_option
def command(source: str, output: Path, force: bool, resume: bool, as_json: bool, **settings: Any) -> None:
    """Train a model, save the run, and print its test figures.

    SOURCE is a dataset from `hvgae preprocess`, or anything that command reads.
    """
    started = time.perf_counter()
    targets, labels = settings.pop("targets"), settings.pop("labels")
    split = {name: settings.pop(name) for name in ("kind", "validation", "test")}
    config = train_config(
        settings.pop("config_file"), settings.pop("options"), common.given(settings), can_forecast=True
    )

    from dgl_hvgae.api.training import is_first_process, read_for_forecast, train_run
    from dgl_hvgae.storage.checkpoint import checkpoint_path

    if config.horizon is None:
        data, notes = common.training_data(source, targets, split, config.seed)
    else:
        checked_entry(config, None if labels is None else {"labels": labels})
        read, data = read_for_forecast(source, config, targets, has_split=bool(common.given(split)))
        notes = list(data.notes[len(read.notes) if read.split else 0 :])
    if is_first_process():
        common.print_notes(notes)
    try:
        progress = sys.stderr.isatty()
        trained = train_run(data, config, output, resume=resume, force=force, progress=progress, labels=labels)
    except (KeyboardInterrupt, StorageError) as error:
        was_stopped = isinstance(error, KeyboardInterrupt) or isinstance(error.__cause__, OSError)
        if was_stopped and checkpoint_path(output).exists():
            click.echo("The same command with --resume continues from the checkpoint.", err=True)
        raise
    if trained is None:
        return
    evaluation = trained.headline
    seconds = round(time.perf_counter() - started, 2)
    if as_json:
        about = {"run": str(output), "model": config.model, "seed": config.seed, "seconds": seconds}
        common.print_json({**evaluation.to_dict(), **about, "training": trained.facts})
        return
    what = config.model if config.horizon is None else f"a forecast for {config.horizon}"
    click.echo(printable(f"Trained {what} in {seconds:.1f} s.{_in_words(trained.facts)}"))
    click.echo(f"\n{evaluation}\n")
    click.echo(printable(f"Wrote {output}. `hvgae eval {output}` compares it with simple baselines."))


def _in_words(facts: dict[str, Any]) -> str:
    """What training chose, for the facts that a user may act on. --json has them all."""
    sentences = (sentence.format(**facts) for name, sentence in FACTS.items() if name in facts)
    return "".join(f" {sentence}" for sentence in sentences)
