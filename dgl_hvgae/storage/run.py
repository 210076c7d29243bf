"""A run: a dataset's files, the model, and the record of its training."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import Index
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.storage.codec import State, decode_arrays, decode_index, encode_arrays, encode_index, encode_json
from dgl_hvgae.storage.dataset import decode_dataset, encode_dataset
from dgl_hvgae.storage.folder import Files

RECORD, SETTINGS, WEIGHTS, INDEX = "run.json", "model.json", "model.safetensors", "index.safetensors"


class Run(NamedTuple):
    data: Dataset
    config: TrainConfig
    state: State
    history: list[dict[str, float | str]]
    facts: dict[str, float | str]
    calibration: dict[str, Any] | None  # for a forecast, the backtest of its last window
    scorer_index: Index | None = None  # on `data`


def encode_run(run: Run) -> Files:
    record = {"config": asdict(run.config), "facts": run.facts, "calibration": run.calibration, "history": run.history}
    return {
        **encode_dataset(run.data),
        RECORD: encode_json(record),
        SETTINGS: encode_json(run.state.settings),
        WEIGHTS: encode_arrays(run.state.arrays),
        **({INDEX: encode_index(run.scorer_index)} if run.scorer_index else {}),
    }


def decode_run(files: Files) -> Run:
    record = json.loads(bytes(files[RECORD]))
    state = State(json.loads(bytes(files[SETTINGS])), decode_arrays(files[WEIGHTS]))
    config = TrainConfig(**record["config"])
    data, calibration = decode_dataset(files), record["calibration"]
    # Format 1 calibrated a split by time as if it were random. Such a run is calibrated again when it is asked.
    if data.split and data.split.by_time and "by_time" not in calibration["relations"][0]:
        calibration = None
    index = decode_index(files[INDEX]) if INDEX in files else None
    return Run(data, config, state, record["history"], record["facts"], calibration, index)
