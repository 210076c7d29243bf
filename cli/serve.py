"""hvgae serve"""

from pathlib import Path

import click

from hvgae_cli import common


@click.command("serve", epilog=common.examples("hvgae serve run"))
@common.run_argument
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="The port to listen on.")
def command(run: Path, port: int) -> None:
    """Answer over HTTP, and show a page to look things up."""
    import uvicorn

    from dgl_hvgae.server import create_app

    uvicorn.run(create_app(run), port=port)
