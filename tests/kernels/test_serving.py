"""A trained model behind a server: forked workers, as gunicorn makes them, and threads."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from tests.graphs import planted


@pytest.fixture(scope="module", params=[DEFAULT_MODEL, "h-gvae"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    model = hv.fit(planted(), request.param, targets="likes", epochs=1)
    model.save(folder / "run")
    model.predict(top_k=2).to_csv(folder / "pairs.csv", index=False)
    return folder / "run"


def answers(model, run):
    return model.predict(top_k=5), model.predict_pairs("likes", run.parent / "pairs.csv")


def is_same(found, wanted):
    """To rounding, since the number of threads changes the order of torch's sums."""
    for one, other in zip(found, wanted, strict=True):
        pd.testing.assert_frame_equal(one, other, atol=1e-5)
    return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_worker_forked_after_predict_answers_as_its_parent_does(run):
    model = hv.load_model(run)
    wanted = answers(model, run)

    def work():
        sys.exit(not all(is_same(answers(each, run), wanted) for each in (model, hv.load_model(run))))

    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0


def test_threads_that_share_a_fresh_model_all_get_its_answers(run):
    wanted, model = answers(hv.load_model(run), run), hv.load_model(run)
    with ThreadPoolExecutor(4) as pool:
        assert all(is_same(found, wanted) for found in pool.map(lambda _: answers(model, run), range(8)))
