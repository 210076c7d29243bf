"""hvgae report"""

from pathlib import Path

import click

from dgl_hvgae.storage.folder import check_output_file
from dgl_hvgae.text import printable
from hvgae_cli import common


@click.command("report", epilog=common.examples("hvgae report run -o report.html"))
@common.run_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    default="report.html",
    show_default=True,
    help="The .html file to write.",
)
def command(run: Path, output: Path) -> None:
    """Write a run's verdict, charts and suggested links as one HTML file.

    The file works offline. It holds ids and names from your data.
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the name must end in .html.", param_hint="--output")
    check_output_file(output)

    from dgl_hvgae.api.trained import load_model
    from dgl_hvgae.reports import write_report

    write_report(load_model(run), output)
    click.echo(printable(f"Wrote {output}."))
