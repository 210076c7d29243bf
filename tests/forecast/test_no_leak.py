"""Changing any row after a cut-off changes nothing that was fitted or scored before it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.forecast_data import forecast_data
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.models.forecast.fit import rolling_fits
from dgl_hvgae.models.forecast.scorer import Forecast
from dgl_hvgae.training.session import Session
from tests.forecast.shops import QUICK, edges

END, HORIZON, BACK = 100, 10, 2
CUTOFF = END - BACK * HORIZON
DATED = [("a", "met", "b"), ("a", "saw", "b"), ("b", "named", "a"), ("a", "knows", "a"), ("b", "filed", "c")]


def rows(seed, start, stop, count, ids):
    """Rows of every dated relation, some of them returns."""
    rng = np.random.default_rng(seed)
    return [
        edges(*rng.choice(ids, (2, count)), rng.uniform(start, stop, count), name, (source, target)).assign(
            weight=rng.choice([1, 2, 5, -1], count)
        )
        for source, name, target in DATED
    ]


def graph(seed, future_seed):
    """One past with some future, which has its own rows, its own new nodes, and their undated links."""
    old, new = np.arange(0, 60, 2), 1 + 2 * np.random.default_rng(future_seed).permutation(30)[: 3 + 5 * future_seed]
    ids = np.append(old, new)
    tables = [*rows(seed, 0, CUTOFF, 300, old), *rows([seed, future_seed], CUTOFF + 1e-3, END, 60 * future_seed, ids)]
    tables += [edges([0], [2], [END], name, (source, target)).assign(weight=1) for source, name, target in DATED]
    undated = [edges(ids, ids % 7, None, "is_in", ("b", "d")), edges(ids, ids // 4 * 4, None, "like", ("b", "b"))]
    undated.append(edges(new, old[: len(new)], None, "holds", ("c", "b")))
    undated.append(edges(old, old[::-1], None, "holds", ("c", "b")))
    data = hv.load_dataset(pd.concat([*tables, *undated]))
    for name in "ab":
        number = data.nodes[name].ids.to_numpy(zero_copy_only=False).astype(int)
        features = np.column_stack([number % 8 == at for at in range(8)] + [np.sin(number)]).astype(np.float32)
        nodes = replace(data.nodes[name], features=sp.csr_matrix(features))
        data = replace(data, nodes={**data.nodes, name: nodes})
    return data


def fitted_and_scored(data, target, seed):
    [fit] = rolling_fits(
        forecast_data(data, Horizon.parse(HORIZON), [target]), TrainConfig(horizon=HORIZON, seed=seed, **QUICK)
    )
    forecaster, window = fit.fit(BACK, Session()), fit.window(BACK)
    source, end = (np.flatnonzero(known) for known in window.past.known)
    pairs = source.repeat(len(end)), np.tile(end, len(source))
    return (
        forecaster.state(),
        window.features.pairs(*pairs),
        Forecast(forecaster, window.features).scores(*pairs),
        window,
    )


@pytest.mark.parametrize(("seed", "target"), [(0, "met"), (1, "named"), (2, "knows")])
def test_later_rows_change_nothing(seed, target):
    (state, columns, scores, window), (other, other_columns, other_scores, other_window) = (
        fitted_and_scored(graph(seed, future), target, seed) for future in (1, 2)
    )
    assert window.past.shape != other_window.past.shape and window.found.nnz != other_window.found.nnz
    assert state.settings == other.settings and np.ptp(scores) > 0.1
    for name, weights in state.arrays.items():
        np.testing.assert_array_equal(weights, other.arrays[name], name)
    np.testing.assert_allclose(columns, other_columns, atol=2e-3)
    np.testing.assert_allclose(scores, other_scores, atol=2e-3)
