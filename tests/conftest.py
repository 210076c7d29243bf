import gc
import shlex
from contextlib import contextmanager, nullcontext

import pytest
from click.testing import CliRunner

import dgl_hvgae as hv
from hvgae_cli.main import OBJECTS_PER_COLLECTION
from hvgae_cli.main import hvgae as hvgae_group
from tests.graphs import planted

# As in the commands: searching torch's and Numba's many objects for garbage so often is wasted time.
gc.set_threshold(OBJECTS_PER_COLLECTION)

# `make test` gives each worker one thread, as two workers with two each spend much of their time waiting for a core.
# The tests that would show a race get two: those that hold a kernel to a reference, or one answer to another.
# None should score with a model that it shares with the rest, which would keep sums that were rounded otherwise.
THREADED = (
    "tests/api/test_filters.py::test_pairs_keep_their_figures_and_lists_are_full[knowledge-graph",
    "tests/api/test_filters.py::test_pairs_keep_their_figures_and_lists_are_full[runs/forecast",
    "tests/baselines/test_skip_gram.py",
    "tests/explanation/test_search.py",
    "tests/forecast/test_blocks.py::test_the_kernels_agree",
    "tests/forecast/test_input.py::test_stray_rows_are_named_and_change_no_forecast",
    "tests/kernels/",
    "tests/models/evidence/test_knowledge_graphs.py::test_propagation_can_be_asked_for",
    "tests/models/evidence/test_local_retrieval.py",
    "tests/models/evidence/test_patches.py",
    "tests/models/evidence/test_rules.py",
    "tests/models/test_every_model.py",
    "tests/models/test_graph_filter.py",
    "tests/models/test_linear.py",
    "tests/nn/",
    "tests/scoring/",
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A hook and not a fixture, so that the fixtures of a whole module are built on the same threads as its tests."""
    with two_threads() if item.nodeid.startswith(THREADED) else nullcontext():
        return (yield)


@contextmanager
def two_threads():
    import numba
    import torch

    from dgl_hvgae.compat import dgl

    before = {library: library.get_num_threads() for library in (torch, dgl.utils)}
    for library in before:
        library.set_num_threads(min(2, numba.config.NUMBA_NUM_THREADS))
    try:
        yield
    finally:
        for library, threads in before.items():
            library.set_num_threads(threads)


@pytest.fixture
def hvgae(tmp_path, monkeypatch):
    """Runs a command line in this process, inside `tmp_path`. Any traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False):
        result = CliRunner().invoke(hvgae_group, [*shlex.split(line), *map(str, more)], catch_exceptions=False)
        assert result.exit_code in ((1, 2) if fails else (0,)), result.output
        return result

    return run


@pytest.fixture(scope="session")
def planted_model():
    """A briefly trained model of `tests.graphs.planted`, for all of its relations."""
    return hv.fit(planted(), "h-gvae", epochs=5)


@pytest.fixture(scope="session")
def planted_run(planted_model, tmp_path_factory):
    """`planted_model` as a run. Copy it before changing it."""
    path = tmp_path_factory.mktemp("runs") / "run"
    planted_model.save(path)
    return path
