"""The `hvgae` command: finds a subcommand, and turns errors and warnings into short messages."""

import gc
import io
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from dgl_hvgae import __version__
from dgl_hvgae.errors import HvgaeError, HvgaeWarning
from dgl_hvgae.inputs import protecting_inputs
from dgl_hvgae.text import printable
from hvgae_cli.common import examples

# In the order of use. Each is a module of this package that defines `command`, and imports torch only when it runs.
COMMANDS = (
    "init",
    "preprocess",
    "train",
    "eval",
    "compare",
    "predict",
    "similar",
    "relations",
    "explain",
    "embed",
    "update",
    "report",
    "serve",
    "benchmark",
    "tune",
    "figure",
    "doctor",
)
INTERRUPTED = 130
OBJECTS_PER_COLLECTION = 20_000


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"hvgae_cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives files and pipes a code page, which lacks most characters. A terminal keeps its encoding.
                stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(), protecting_inputs():
            warnings.simplefilter("default", HvgaeWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except BrokenPipeError:  # click ends quietly, as `hvgae predict ... | head` expects
                raise
            except (HvgaeError, OSError) as error:
                raise click.ClickException(printable(str(error), keep="\n")) from error
            except ImportError as error:
                message = f"A library does not load: {error}. `hvgae doctor` checks the install."
                raise click.ClickException(message) from error
            except MemoryError as error:
                raise click.ClickException(f"Out of memory. {error}") from error
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                ctx.exit(INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo("Warning: " + printable(str(message), keep="\n"), err=True)


@click.group(
    "hvgae",
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples("hvgae train example -o run", "hvgae eval run"),
)
@click.version_option(__version__, prog_name="hvgae")
def hvgae() -> None:
    """Find the missing links in a graph with many kinds of node."""


def main() -> None:
    # Importing torch makes many objects that live to the end. Searching them for garbage, over and over on
    # the way in and once more on the way out, would take a third of a short command's time.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        hvgae(prog_name="hvgae")
    finally:
        gc.freeze()
