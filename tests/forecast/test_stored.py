from contextlib import contextmanager
from unittest.mock import patch

import dgl_hvgae as hv
from dgl_hvgae.api.trained import model_in
from dgl_hvgae.storage.run import INDEX


def answers(model):
    customer, product = (model.data.nodes[end].ids[0].as_py() for end in model.targets[0].ends())
    lists = [
        model.predict(top_k=5, why=True),
        model.predict(sources=customer, new_only=True, why=True),
        model.predict(targets=product),
    ]
    return [*(table.to_dict() for table in lists), str(model.explain(None, customer, product))]


@contextmanager
def nothing_summed():
    with (
        patch("dgl_hvgae.storage.folder.SMALLEST_MAPPED", 0),
        patch("dgl_hvgae.models.forecast.past.Occasions.__init__", side_effect=AssertionError),
        patch("dgl_hvgae.models.forecast.past.arrival_times", side_effect=AssertionError),
        patch("dgl_hvgae.graph.timeline.WindowGrid.of", side_effect=AssertionError),
        patch("dgl_hvgae.graph.links.Links.before", side_effect=AssertionError),
    ):
        yield


def test_an_opened_forecast_solves_nothing(forecast, tmp_path):
    forecast.save(tmp_path / "run")
    with nothing_summed():
        opened = hv.load_model(tmp_path / "run")
        opened.save(tmp_path / "run", force=True)  # over the files that are mapped
        found = answers(opened)
        assert answers(hv.load_model(tmp_path / "run")) == found
    assert found == answers(forecast)


def test_a_forecast_with_no_index_answers_alike(forecast):
    assert answers(model_in({name: content for name, content in forecast.files().items() if name != INDEX})) == answers(
        forecast
    )


def test_an_update_stores_the_evidence_of_its_own_graph(forecast, forecast_run):
    removed = {"customer": [forecast.data.nodes["customer"].ids[0].as_py()]}
    files = hv.load_model(forecast_run).update(remove=removed).files()
    with nothing_summed():
        found = answers(model_in(files))
    assert found == answers(model_in({name: content for name, content in files.items() if name != INDEX}))
