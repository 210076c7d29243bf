"""The public Python calls, in a process that has done its imports and compiled its kernels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from perf.everything.plan import EPOCHS, ON_WHOLE_GRAPH, TOP_K
from perf.everything.stopwatch import Stopwatch
from perf.generate import BUYS


def time_data(folder: Path) -> Stopwatch:
    watch = Stopwatch()
    data = watch.time("load_dataset", lambda: hv.load_dataset(folder))
    split = watch.time("split_dataset", lambda: hv.split_dataset(data))
    watch.time("save_dataset", lambda: hv.save_dataset(split, folder / "saved", force=True))
    watch.time("graph", lambda: replace(data).graph)
    return watch


def time_model(folder: Path, name: str) -> Stopwatch:
    watch, data, run = Stopwatch(), hv.split_dataset(hv.load_dataset(folder)), folder / name
    pairs = pd.read_csv(folder / "pairs.txt", dtype=str)
    source, target = pairs.iloc[0]
    settings = {"epochs": EPOCHS, "loss": "sampled", "preset": "paper"} if name in ON_WHOLE_GRAPH else {}
    trained = watch.time("fit", lambda: hv.fit(data, name, **settings))
    watch.time("calibration", lambda: _uncalibrated(trained).calibration)
    trained.save(run, force=True)
    watch.time("save", lambda: trained.save(run, force=True))
    watch.time("load_model", lambda: hv.load_model(run))
    watch.time("load, predict one", lambda: hv.load_model(run).predict(BUYS, TOP_K, sources=source))
    _ = trained.scorer, trained.fitted.held_out_scorer  # built once, as in the line above, and kept for all below
    everyone = len(data.nodes[BUYS.source_type]) * len(data.targets)
    watch.time("evaluate, ranking", lambda: trained.evaluate(baselines=False, audit=False, sources=everyone))
    if name == DEFAULT_MODEL:  # the baselines and the audit cost the same for every model
        watch.time("evaluate", trained.evaluate)
    trained.predict(BUYS, TOP_K, sources=source)
    watch.time("predict one", lambda: trained.predict(BUYS, TOP_K, sources=source))
    watch.time("predict one, among", lambda: trained.predict(BUYS, TOP_K, sources=source, among=pairs["target"]))
    if trained.model.reads_links:
        watch.time("predict, like", lambda: trained.predict(BUYS, TOP_K, like=target))
    watch.time("similar", lambda: trained.similar(target, BUYS.target_type))
    watch.time("update, predict one", lambda: trained.update(folder / "today.txt").predict(BUYS, sources=source))
    watch.time("predict one, reverse", lambda: trained.predict(BUYS, TOP_K, targets=target))
    watch.time("predict", lambda: trained.predict(BUYS, TOP_K))
    watch.time("predict_pairs", lambda: trained.predict_pairs(BUYS, pairs))
    watch.time("embed", trained.embed)
    watch.time("explain", lambda: trained.explain(BUYS, source, target))
    if name == DEFAULT_MODEL or name in ON_WHOLE_GRAPH:  # a table of vectors cannot forget a link
        watch.time("doubtful", lambda: trained.doubtful(BUYS, TOP_K))
    watch.time("with_data, predict one", lambda: trained.with_data(folder).predict(BUYS, TOP_K, sources=source))
    watch.time("sample", trained.sample)
    return watch


def _uncalibrated(trained: hv.TrainedModel) -> hv.TrainedModel:
    return hv.TrainedModel(trained.model, trained.data, trained.config, trained.history, trained.facts)
