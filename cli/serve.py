"""hvgae serve"""

import os
from pathlib import Path

import click

from hvgae_cli import common

TOKEN_VARIABLE = "HVGAE_TOKEN"
EXAMPLES = common.examples("hvgae serve run", "hvgae serve run --host 0.0.0.0 --port 8080 --token-file token.txt")


@click.command("serve", epilog=EXAMPLES)
@common.run_argument
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=8000,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@click.option(
    "--token-file",
    type=click.Path(path_type=Path, readable=False),
    help=f"A file with the token that requests must carry.  [default: the variable {TOKEN_VARIABLE}, if it is set]",
)
def command(run: Path, host: str, port: int, token_file: Path | None) -> None:
    """Answer over HTTP, and show a page to look things up.

    POST /predict, /similar and /explain take JSON, and /openapi.json describes them. Beyond loopback the server needs
    a token. When RUN is replaced, the server takes up the new run without dropping a request.
    """
    token = os.environ.get(TOKEN_VARIABLE) if token_file is None else _read_token(token_file)
    # An answer is too short to share out, and idle OpenMP threads spin on the cores that other requests need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    from dgl_hvgae.server.process import serve

    serve(run, host, port, None if token is None else token.strip())


def _read_token(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        # The name is left out, as it may be the token itself, given by mistake.
        raise click.ClickException(f"Cannot read the file that --token-file names: {error.strerror}.") from None
