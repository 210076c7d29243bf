import csv
import importlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from dgl_hvgae import save_dataset
from dgl_hvgae.benchmark import Results, benchmark
from dgl_hvgae.benchmark.noise import noisy_training
from dgl_hvgae.benchmark.protocols import PUBLISHED, STRICT
from dgl_hvgae.benchmark.published import default_models, model_config, published_table
from dgl_hvgae.benchmark.results import FIGURES, summary_row
from dgl_hvgae.config import TrainConfig, with_options
from dgl_hvgae.datasets import BUILTIN
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import pair_keys
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.models.baselines.han import HanSettings
from dgl_hvgae.models.baselines.node2vec import WalkSettings
from dgl_hvgae.models.baselines.spectral import SpectralSettings
from tests.graphs import LIKES, dataset, planted, random_pairs


def groups(task, seed):
    """A user's own model, which knows the planted groups."""
    return {name: np.eye(6)[np.arange(len(nodes)) % 6] for name, nodes in task.data.nodes.items()}


@pytest.mark.filterwarnings("ignore:A spreadsheet would run")
def test_own_and_registered_models_meet_on_an_own_dataset(tmp_path):
    models = {"=mine|": groups, "spectral": "spectral", "short": TrainConfig("gae", epochs=2)}
    results = benchmark({"toy": split_dataset(planted())}, models, runs=2, output=tmp_path)
    mine, _, short = results.rows
    assert (mine["auc"] > 0.8, mine["auc_deviation"], short["auc_deviation"] > 0) == (True, 0, True)
    assert json.loads((tmp_path / "strict.json").read_text()) == results.to_dict()
    assert f"| toy     | =mine\\|  | {mine['auc']:.3f} ± 0.000 |" in (tmp_path / "strict.md").read_text("utf-8")
    with (tmp_path / "strict.csv").open() as file:
        assert [float(row["ndcg@20"]) for row in csv.DictReader(file)] == [row["ndcg@20"] for row in results.rows]


@pytest.mark.parametrize(("protocol", "splits"), [("strict", 2), ("published", 1)])
def test_models_meet_the_same_splits(protocol, splits):
    seen = []

    def notes_split(task, seed):
        seen.append(task.data.links[LIKES].target.tobytes())
        return groups(task, seed)

    benchmark({"toy": planted()}, {"a": notes_split, "b": notes_split}, protocol=protocol, runs=2)
    assert (len(set(seen)), seen[:2]) == (splits, seen[2:])


def test_an_interrupted_benchmark_repeats_no_finished_run(tmp_path):
    seeds = []

    def stops_once(task, seed):
        seeds.append(seed)
        if len(seeds) == 3:
            raise KeyboardInterrupt
        return groups(task, seed)

    def run(data, **settings):
        return benchmark({"toy": data}, {"mine": stops_once}, runs=3, output=tmp_path, **settings)

    with pytest.raises(KeyboardInterrupt):
        run(planted())
    assert (run(planted()).reused, seeds) == (2, [0, 1, 2, 2])
    next((tmp_path / "runs").iterdir()).write_text('{"figu')
    assert run(planted()).reused == 2
    changed = [run(planted(seed=1)), run(planted(), protocol="published"), run(planted(), noise=[0.1])]
    assert [results.reused for results in (*changed, run(planted(), force=True))] == [0, 0, 0, 0]


def test_a_model_that_sorts_sparse_features_does_not_hide_finished_runs(tmp_path):
    def run():
        unsorted = sp.csr_matrix((np.ones(60, "f"), np.tile([1, 0], 30), np.arange(0, 61, 2)))
        data = dataset({"user": 30, "item": 30}, {LIKES: random_pairs(30, 30, 200)}, {"item": unsorted})
        return benchmark({"toy": data}, {"mine": sorts}, runs=2, output=tmp_path)

    def sorts(task, seed):
        task.data.features("item").sort_indices()
        return groups(task, seed)

    assert (run().reused, run().reused) == (0, 2)


def test_only_the_published_protocol_leaks_and_it_says_so():
    data = dataset({"user": 200, "item": 200}, {LIKES: random_pairs(200, 200, 600)}, {"item": np.eye(200, dtype="f")})
    data = replace(data, nodes={**data.nodes, "user": replace(data.nodes["user"], derived_from=LIKES)})
    models = {"features": lambda task, _: {name: task.data.features(name) for name in task.data.nodes}}
    strict, published = (benchmark({"d": data}, models, protocol=name, runs=1) for name in ("strict", "published"))
    assert strict.rows[0]["auc"] == 0.5
    assert published.rows[0]["auc"] > 0.95
    assert ("LEAKS" in str(published), published.to_dict()["leaks"], "LEAKS" in str(strict)) == (True, True, False)


def test_noise_replaces_its_share_with_pairs_that_are_no_link():
    data = split_dataset(planted())
    for relation, links in noisy_training(data, 0.3, seed=0).links.items():
        noisy, clean, real = (
            set(pair_keys(own.source, own.target))
            for own in (links, data.training.links[relation], data.links[relation])
        )
        assert len(noisy - clean) == len(noisy - real) == len(clean - noisy) == round(0.3 * len(clean))


def test_the_published_figure_stands_beside_its_cell():
    runs = [dict.fromkeys((*FIGURES, "seconds", "test_links"), value) for value in (0.9, 0.92)]
    row = summary_row("cora", "gvae", 0.0, runs, published_table("cora"))
    assert "| 0.910 ± 0.014 | 0.914 / 0.926 |" in str(Results(PUBLISHED, [row]))


@pytest.mark.parametrize("name", [name for name in BUILTIN if published_table(name)])
def test_every_shipped_setting_is_one_that_its_model_takes(name):
    defaults = {**PRESETS, "han": HanSettings(), "spectral": SpectralSettings()}
    for model in default_models(name)[:-1]:
        options = model_config(model, name, PUBLISHED).options
        settings = with_options(defaults.get(model.removesuffix("-featureless"), WalkSettings()), options)
        assert set(options) <= set(vars(settings))
        assert set(model_config(model, name, STRICT).options) <= {"meta_paths"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": ["gvea"]}, "Did you mean 'gvae'"),
        ({"models": [groups]}, "needs a label"),
        ({"models": {"mine": lambda task, seed: None}}, "must return a Scorer"),
        ({"models": {"mine": lambda task, seed: {"user": np.ones((3, 2))}}}, "a row for every node"),
        ({"runs": 0}, "1 or more"),
        ({"noise": [30]}, "below 1"),
        ({"protocol": "loose"}, "Unknown protocol"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        benchmark({"toy": planted()}, **arguments)


def test_the_command_prints_one_json_object_and_resumes(hvgae):
    first, second = (hvgae("benchmark --dataset example --model spectral --runs 2 --json") for _ in range(2))
    (row,) = json.loads(first.stdout)["results"]
    assert (row["dataset"], row["model"], row["protocol"], row["runs"]) == ("example", "spectral", "strict", 2)
    assert row["auc"] > 0.8
    assert second.stdout == first.stdout
    assert "2 of the runs were already there" in second.stderr


def test_a_figure_is_drawn(hvgae, tmp_path):
    save_dataset(planted(30, 30), "$toy$")
    hvgae("figure $toy$ --model spectral -o map.svg")
    assert "$toy$: t-SNE of 72 of 72 nodes" in (tmp_path / "map.svg").read_text()
    assert "Unknown image format" in hvgae("figure example -o map.txt", fails=True).stderr


def test_a_run_is_measured_again_when_its_code_has_changed(tmp_path, monkeypatch):
    source = tmp_path / "my_model.py"
    source.write_text("def fit(task, seed):\n    return {n: [[1.0]] * len(v) for n, v in task.data.nodes.items()}\n")
    monkeypatch.syspath_prepend(tmp_path)
    models = {"mine": importlib.import_module("my_model").fit, "popularity": "popularity"}

    def reused():
        return benchmark({"toy": planted()}, models, runs=1, output=tmp_path / "out").reused

    assert (reused(), reused()) == (0, 2)
    source.write_text(source.read_text().replace("1.0", "2.0"))
    assert reused() == 1
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "scorer.py"))
    assert reused() == 0


def test_a_model_that_rejects_mistyped_negatives_for_free_is_marked():
    models = {"popularity": "popularity", "mine": groups}
    published, strict = (
        benchmark({"toy": planted()}, models, protocol=name, runs=1) for name in ("published", "strict")
    )
    assert [row["easier_task"] for row in published.rows + strict.rows] == [True, False, False, False]
    assert "popularity †" in str(published) and "Not the same task" in str(published) and "†" not in str(strict)


def test_only_the_published_protocol_uses_the_papers_recipe():
    presets = [
        model_config(model, "imdb", rules).preset for rules in (PUBLISHED, STRICT) for model in ("h-gae", "evidence")
    ]
    assert presets == ["paper", None, None, None]


def test_the_published_protocol_splits_dated_links_at_random_as_the_papers_did():
    data = dataset({"user": 30, "item": 30}, {LIKES: random_pairs(30, 30, 200)}, time=np.arange(200))
    assert [rules.split(data, 0).split.config.kind for rules in (PUBLISHED, STRICT)] == ["random", "time"]
