"""Whether a window kept the promises of a forecast's probabilities, idle sources included."""

from typing import Any

import numpy as np

from dgl_hvgae.calibration.checks import check_bands, percent
from dgl_hvgae.calibration.curve import sigmoid
from dgl_hvgae.graph.arrays import Floats, Mask

SUREST_SHARE = 0.1
TRAINING_LUCK = 1.5  # the windows that the model learned from were chance too


def check_lists(scores: Floats, hits: Mask, weight: Floats) -> dict[str, Any]:
    """`scores` and `hits` are (Q, K), and each of the Q sources stands for `weight` of them."""
    is_listed = np.isfinite(scores)
    chance = np.where(is_listed, sigmoid(scores.astype(float)), 0)
    # A source that stays away misses with its whole list, so its pairs are not that many separate trials.
    errors: Floats = hits - chance
    clustering = max(np.square(errors.sum(axis=1)).sum() / max(np.square(errors).sum(), 1e-9), 1)
    chance, hits, weight = chance[is_listed], hits[is_listed], np.broadcast_to(weight[:, None], scores.shape)[is_listed]
    order = np.argsort(-chance, kind="stable")
    surest = order[np.cumsum(weight[order]) <= SUREST_SHARE * weight.sum()]
    return {
        "promised": float(weight @ chance),
        "found": float(weight @ hits),
        "surest_tenth": {
            "promised": float(weight[surest] @ chance[surest]),
            "found": float(weight[surest] @ hits[surest]),
        },
        "bins": check_bands(chance, hits, weight, TRAINING_LUCK * clustering),
    }


def failures(label: str, window: dict[str, Any]) -> list[str]:
    """A sentence if some band of the window's top 10s was off by more than chance."""
    clauses = "; ".join(
        f"{kind}pairs given {percent(band['promised'])} had an event {percent(band['found'])} of the time"
        for kind, check in zip(("", "new "), window["calibration"].values(), strict=True)
        for band in reversed(check["bins"])
        if band["failed"]
    )
    start = f"The probabilities of '{label}' failed their check on the window after {window['after']}"
    return [f"{start}: {clauses}."] if clauses else []
