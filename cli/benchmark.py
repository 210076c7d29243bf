"""hvgae benchmark"""

import sys
from pathlib import Path
from typing import Any

import click

from dgl_hvgae.config import SPLIT_KINDS
from dgl_hvgae.text import printable
from hvgae_cli import common
from hvgae_cli.settings import train_config

protocol_option = click.option(
    "--protocol",
    type=click.Choice(["strict", "published"]),
    default="strict",
    show_default=True,
    help="`published` leaks test links, as the papers most probably did; it is only for comparison with them.",
)
EXAMPLES = common.examples(
    "hvgae benchmark --dataset example --model gvae --model spectral --runs 3",
    "hvgae benchmark --dataset links.csv --model ease --model evidence --folds 5",
    "hvgae benchmark --protocol published",
)


@click.command("benchmark", epilog=EXAMPLES)
@click.option(
    "--dataset",
    "datasets",
    multiple=True,
    metavar="SOURCE",
    help="Anything that `train` takes; repeat it for more.  [default: those of the published tables]",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="Repeat it for more.  [default: each dataset's published models, and the default model]",
)
@click.option(
    "--config",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A model with settings of your own, as `tune` writes them.",
)
@protocol_option
@click.option(
    "--runs",
    type=int,
    help="Seeds for each model; under strict, splits too.  [default: 5, 15 under published, 1 with --folds]",
)
@click.option(
    "--folds",
    type=int,
    metavar="K",
    help="Cross-validate: test every link once or, where links are dated, K periods in turn.",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="REL",
    help="A relation to test; repeat it for more.  [default: as in `train`]",
)
@click.option("--split", type=click.Choice(SPLIT_KINDS), help="How links are held out.  [default: as in `train`]")
@click.option(
    "--noise",
    type=float,
    multiple=True,
    default=[0.0],
    metavar="SHARE",
    help="Replace this share of the training links with random ones; repeat it to compare.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="hvgae-benchmark",
    show_default=True,
    help="The folder for the tables, and for each finished run, which a later command reuses.",
)
@click.option("--force", is_flag=True, help="Measure finished runs again.")
@common.json_option
def command(
    datasets: tuple[str, ...], models: tuple[str, ...], files: tuple[Path, ...], as_json: bool, **settings: Any
) -> None:
    """Compare models on datasets, beside the published figures."""
    contenders = {**{name: name for name in models}, **{str(file): train_config(file, (), {}) for file in files}}

    from dgl_hvgae.benchmark import benchmark
    from dgl_hvgae.benchmark.published import DEFAULT_DATASETS

    results = benchmark(datasets or DEFAULT_DATASETS, contenders, progress=sys.stderr.isatty(), **settings)
    if as_json:
        common.print_json(results.to_dict())
    else:
        click.echo(printable(str(results), keep="\n"))
    reused = f" {results.reused} of the runs were already there; --force measures them again." if results.reused else ""
    common.print_notes([f"The tables are in {settings['output']}.{reused}"])
