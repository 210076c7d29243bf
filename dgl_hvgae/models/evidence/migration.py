"""The default model as format 1 stored it, with unnamed columns, turned into blocks with named ones."""

from typing import Any

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.paths import TARGET, Step
from dgl_hvgae.models.evidence.blocks import AttributeBlock, DegreeBlock, LinearBlock, WalkBlock
from dgl_hvgae.models.evidence.blocks.degrees import LATEST_SHARES
from dgl_hvgae.models.evidence.blocks.linear import linear_spec
from dgl_hvgae.storage.codec import State


def from_format_1(state: State) -> State:
    """Every weight is kept but `lifts`, which scored pairs with a cold end."""
    old, has_encoder = state.settings, state.settings["encoder"] is not None
    parts = {name: state.part(name, {}) for name in (f"coder{at}" for at in range(len(old["coded_types"])))}
    blocks: dict[str, Any] = {"walks": {}, "linear": {}, "attributes": {}, "degrees": {}}
    if has_encoder:
        blocks["encoder"], parts["block.encoder"] = old["encoder"], state.part("encoder", {})
    rerankers = [
        _reranker(head, state.part(f"head{at}", {}).arrays, bool(old["coded_types"]), has_encoder)
        for at, head in enumerate(old["heads"])
    ]
    parts.update({f"reranker{at}": reranker for at, reranker in enumerate(rerankers)})
    settings = {"options": old["options"], "coded_types": old["coded_types"], "blocks": blocks}
    return State.joined({**settings, "rerankers": [reranker.settings for reranker in rerankers]}, parts)


def _reranker(head: dict[str, Any], arrays: dict[str, Floats], has_attributes: bool, has_encoder: bool) -> State:
    stored_steps, stored_paths, solver, is_bundled, is_dated = head["recipe"]
    steps, paths = list(map(_step, stored_steps)), [list(map(_step, path)) for path in stored_paths]
    specs = {
        WalkBlock(): {"paths": paths} if paths else None,
        LinearBlock(): linear_spec(solver, is_bundled, steps),
        AttributeBlock(): {} if has_attributes else None,
        DegreeBlock(): {"steps": steps, "latest_shares": LATEST_SHARES if is_dated else ()},
    }
    columns = [
        (block.name, column) for block, spec in specs.items() if spec is not None for column in block.columns(spec)
    ]
    # Format 1 had the retrieving columns first, then the pair's other columns, and last those of the source alone.
    columns.sort(key=lambda named: (not named[1].retrieves, named[1].name.endswith(("best", "total", "the relation"))))
    blocks: dict[str, Any] = {block.name: spec for block, spec in specs.items() if spec is not None} | (
        {"encoder": {}} if has_encoder else {}
    )
    names = [f"{block}: {column.name}" for block, column in columns] + ["encoder: inner product"] * has_encoder
    weights = {name: values for name, values in arrays.items() if name.startswith("decoder.")}
    weights["retriever"] = np.pad(arrays["screen"], (0, len(columns) - len(arrays["screen"])))
    weights["blend"] = arrays["blend"] if has_encoder else arrays["blend"][[0, -1]]
    return State({"relations": head["relations"], "blocks": blocks, "columns": names}, weights)


def _step(stored: list[Any]) -> Step:
    step = Step.from_json(stored)
    return step._replace(kind=TARGET) if step.kind == "own" else step
