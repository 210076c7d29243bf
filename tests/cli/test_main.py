import os
import shlex
import subprocess
import sys

import click
import pytest

import dgl_hvgae as hv
from hvgae_cli.formatting import aligned
from hvgae_cli.main import COMMANDS
from hvgae_cli.main import hvgae as group

HEAVY = {"torch", "dgl", "numpy", "scipy", "pandas", "pyarrow", "numba", "sklearn", "yaml"}


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    shown, modules = imported_by("-m", "hvgae_cli", "--help")
    assert all(name in shown for name in COMMANDS)
    assert "click" in modules and not modules & HEAVY


def test_importing_the_package_is_silent_and_light():
    shown, modules = imported_by("-c", "import dgl_hvgae")
    assert shown == "" and not modules & HEAVY


def test_preprocess_needs_no_torch(tmp_path):
    _, modules = imported_by("-m", "hvgae_cli", "preprocess", "example", "-o", tmp_path / "data")
    assert "numpy" in modules and not modules & {"torch", "dgl", "numba"}


def test_every_public_name_loads():
    assert [getattr(hv, name).__name__ for name in hv.__all__] == hv.__all__
    assert not hasattr(hv, "nothing")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_with_real_options(hvgae, name):
    examples = [line for line in hvgae(f"{name} --help").stdout.splitlines() if line.split()[:2] == ["hvgae", name]]
    assert examples
    command = group.get_command(click.Context(group), name)
    options = {spelling for parameter in command.params for spelling in (*parameter.opts, *parameter.secondary_opts)}
    assert {word for line in examples for word in shlex.split(line.split(" -- ")[0]) if word.startswith("-")} <= options


@pytest.mark.parametrize(
    ("words", "offered"),
    [("hvgae pre", "predict"), ("hvgae train --mo", "--model"), ("hvgae train --model h", "h-gvae")],
)
def test_shell_completion(words, offered):
    request = {"_HVGAE_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    done = subprocess.run([sys.executable, "-m", "hvgae_cli"], env=os.environ | request, capture_output=True, text=True)
    assert f"plain,{offered}" in done.stdout.splitlines()


def test_a_table_on_the_screen_cannot_steer_the_terminal():
    assert aligned(["id", "n"], [("\x1b[2J", 1200), ("b\n", None)]) == "id           n\n\\x1b[2J  1,200\nb\\n"
