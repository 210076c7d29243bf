"""hvgae figure"""

from pathlib import Path

import click

from dgl_hvgae.storage.folder import check_output_file
from dgl_hvgae.text import printable
from hvgae_cli import common
from hvgae_cli.benchmark import protocol_option

EXAMPLES = common.examples(
    "hvgae figure imdb --protocol published -o imdb.png", "hvgae figure cora --model gvae -o cora.png"
)


@click.command("figure", epilog=EXAMPLES)
@common.source_argument
@click.option("--model", "models", multiple=True, metavar="NAME", help="A panel each.  [default: gvae, hetsann-bam]")
@protocol_option
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .png, .svg or .pdf file."
)
def command(source: str, models: tuple[str, ...], protocol: str, output: Path) -> None:
    """Train models, and draw their latent spaces side by side with t-SNE.

    Nodes are coloured by type, and the papers of cora, citeseer and pubmed by subject.
    """
    check_output_file(output)

    from dgl_hvgae.benchmark.figures import draw_latent_spaces

    draw_latent_spaces(source, models, output, protocol)
    click.echo(printable(f"Wrote {output}."))
