"""Arguments and options that several commands share. Cheap to import."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dgl_hvgae.config import SPLIT_KINDS, SplitConfig
from dgl_hvgae.text import printable

if TYPE_CHECKING:
    from dgl_hvgae.api.predictor import Predictor
    from dgl_hvgae.graph.dataset import Dataset

Decorator = Callable[[Any], Any]

run_argument = click.argument("run", type=click.Path(path_type=Path, readable=False))
source_argument = click.argument("source", type=click.Path(readable=False))
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
relation_option = click.option(
    "--relation",
    metavar="REL",
    help="A relation's name, or source_type:name:target_type. Not needed if the run has one target.",
)
data_option = click.option(
    "--data",
    "newer",
    metavar="SOURCE",
    type=click.Path(readable=False),
    help="A newer version of the whole graph, with new nodes and links, in place of the run's own.",
)
missing_share_option = click.option(
    "--missing-share",
    type=float,
    metavar="SHARE",
    help="The share of true links that the data lacks, which probabilities assume.  [default: 0.1]",
)
table_option = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file.  [default: the terminal, or CSV in a pipe]",
)


def examples(*lines: str) -> str:
    """An epilog whose lines click does not rewrap."""
    return f"\b\nExample{'s' if len(lines) > 1 else ''}:\n" + "\n".join(f"  {line}" for line in lines)


def folder_options(kind: str) -> Decorator:
    """`output` and `force`."""
    return _together(
        click.option(
            "-o",
            "--output",
            required=True,
            metavar=kind.upper(),
            type=click.Path(path_type=Path, readable=False),
            help=f"The folder to write the {kind} to.",
        ),
        click.option("--force", is_flag=True, help=f"Replace the {kind} if it exists."),
    )


def split_options() -> Decorator:
    """`targets`, and the `kind`, `validation` and `test` of a `SplitConfig`."""
    share = click.FloatRange(0, 1, min_open=True, max_open=True)
    return _together(
        click.option(
            "--target",
            "targets",
            multiple=True,
            metavar="REL",
            help="A relation to predict; repeat it for more.  [default: every relation]",
        ),
        click.option(
            "--split",
            "kind",
            type=click.Choice(SPLIT_KINDS),
            help="How links are held out.  [default: the data's own split, else by time if dated, else random]",
        ),
        *(
            click.option(
                f"--{part}-share",
                part,
                type=share,
                metavar="SHARE",
                help=f"The share of links held out for {part}.  [default: {getattr(SplitConfig, part)}]",
            )
            for part in ("validation", "test")
        ),
    )


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out."""
    return {name: value for name, value in settings.items() if value is not None}


def split_as_asked(data: "Dataset", targets: tuple[str, ...], changes: dict[str, Any]) -> tuple["Dataset", list[str]]:
    """`data` under its stored split, or the default one, with `changes`; and notes on the split if it is new."""
    from dataclasses import replace

    from dgl_hvgae.api.summary import split_notes
    from dgl_hvgae.graph.split import split_dataset

    config = replace(data.split.config if data.split else SplitConfig(), **given(changes))
    split = split_dataset(data, config, targets or (data.targets if data.split else ()))
    return split, [] if split is data else split_notes(split, all_wanted=not (targets or data.split))


def training_data(
    source: str, targets: tuple[str, ...], changes: dict[str, Any], seed: int
) -> tuple["Dataset", list[str]]:
    """The split data in `source`, and notes on what was decided just now. `seed` draws a split that is not stored."""
    from dgl_hvgae.api.loading import load_dataset

    read = load_dataset(source)
    data, notes = split_as_asked(read, targets, changes if read.split else {**changes, "seed": seed})
    return data, notes if read.split else [*read.notes, *notes]


def open_predictor(run: Path, newer: str | None) -> "Predictor":
    from concurrent.futures import ThreadPoolExecutor

    from dgl_hvgae.storage.folder import read_folder

    with ThreadPoolExecutor(1) as pool:  # a large run's checksums take about as long as importing torch
        files = pool.submit(read_folder, run, ("run",), mapped=True)
        from dgl_hvgae.api.trained import model_in

    trained = model_in(files.result())
    if newer is None:
        return trained
    predictor = trained.with_data(newer)
    print_notes(predictor.data.notes)
    return predictor


def print_notes(notes: "tuple[str, ...] | list[str]", err: bool = True) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=err)


def print_json(value: Any) -> None:
    click.echo(json.dumps(_finite(value), indent=2))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate
