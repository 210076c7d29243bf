"""Folders that earlier code wrote. `tests.storage.freeze` adds to them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.links import Part
from dgl_hvgae.storage.migration import dataset_from_format_1
from tests.tables import read_result

STORED = Path(__file__).parent / "format1"
RUNS = sorted(Path(__file__).parent.glob("format*/runs/*"))


def test_the_dataset_of_format_1_opens():
    data = hv.load_dataset(STORED / "dataset")
    rates, films = data.relation("rates"), data.nodes["film"]
    assert (films.ids[7].as_py(), films.names[7].as_py(), films.features.shape) == ("007", "Film 7", (18, 20))
    assert [len(data.held_out(rates, part)) for part in Part] == [85, 5, 10, 0]
    assert set(data.links[rates].weight) == {1, 2, 3, 4, 5} and not data.links[data.relation("knows")].directed


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parents[1].name}-{run.name}")
def test_a_run_answers_as_it_did(run):
    expected, model = read_result((run / "expected.csv").read_text()), hv.load_model(run)
    # Reading the tables again goes through the stored attribute encoders.
    for predictor in (model, model.with_data(run.parents[1] / "tables")):
        scored = predictor.predict_pairs("rates", expected)
        np.testing.assert_allclose(scored.score, expected.score, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(scored.probability, expected.probability, rtol=1e-2, atol=1e-3)
    evaluation = model.evaluate(baselines=False, audit=False)
    if model.config.horizon is None:
        assert evaluation.overall["test_links"] == 10
    else:
        assert (
            evaluation.relations["rates"]["windows"][-1]["ranked"]
            == model.headline.relations["rates"]["windows"][0]["ranked"]
        )


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parents[1].name}-{run.name}")
def test_a_run_that_is_saved_again_answers_alike(run, tmp_path):
    model = hv.load_model(run)
    model.save(tmp_path / "run")
    assert hv.load_model(tmp_path / "run").predict().equals(model.predict())


@pytest.mark.parametrize("name", ["forward", "reverse"])
def test_a_knowledge_graphs_run_answers_as_it_did(name):
    run = STORED.with_name("format3") / "knowledge-graph"
    expected = read_result((run / f"{name}.csv").read_text())
    found = hv.load_model(run).predict("has uncle", 1, reverse=name == "reverse")
    np.testing.assert_allclose(found.score, expected.score, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(found.probability, expected.probability, rtol=1e-2, atol=1e-3)


def test_the_dataset_of_format_2_opens_with_its_events():
    data = hv.load_dataset(STORED.with_name("format2") / "dataset")
    links = data.links[data.relation("rates")]
    assert (len(links.events), len(links) + len(links.negatives), data.split.config.kind) == (110, 100, "time")
    assert (len(links), len(data.training.links[data.relation("rates")])) == (77, 67)


def test_a_split_by_time_of_format_1_gets_its_cut_offs():
    data = hv.split_dataset(hv.load_dataset(STORED / "dataset"), hv.SplitConfig("time"))
    opened = dataset_from_format_1(replace(data, split=replace(data.split, by_time=(), cutoffs=None)))
    assert (opened.split.by_time, opened.split.cutoffs) == (data.split.by_time, data.split.cutoffs)
    assert "later rows" in opened.notes[-1]


def test_a_part_of_a_stored_name_leads_to_its_id():
    with pytest.raises(hv.HvgaeError, match="'017' is 'Film 17'"):
        hv.load_model(STORED / "runs" / "h-gvae").predict(targets="film 17")


def test_a_run_with_local_retrieval_answers_as_it_did():
    run = STORED.with_name("format4") / "local-retrieval"
    expected, model = read_result((run / "forward.csv").read_text()), hv.load_model(run)
    found = model.predict(top_k=1)
    assert "spectral" in model.facts["evidence"]
    np.testing.assert_allclose(found.score, expected.score, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(found.probability, expected.probability, rtol=1e-2, atol=1e-3)
