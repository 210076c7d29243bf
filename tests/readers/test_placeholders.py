"""A placeholder among the times does not change how the others are read."""

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.forecast_data import forecast_data
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.readers.dates import number_seconds
from dgl_hvgae.readers.time_units import PLAIN, YEARS, time_unit
from tests.forecast.shops import random_edges

DAYS = pd.date_range("2023-11-01", periods=120).repeat(3)
SECONDS = (DAYS - pd.Timestamp(0)).total_seconds().to_numpy().astype(np.int64)


@pytest.mark.parametrize(
    ("times", "placeholders"),
    [
        (SECONDS * 1000, [0]),
        (SECONDS * 1000, [-1, 253402214400000]),
        (SECONDS * 10**6, [0] * 100),
        (SECONDS, [253402214400]),
        (DAYS.strftime("%Y%m%d").astype(int), [99991231]),
        (DAYS.strftime("%Y%m%d").astype(int), [0, 10101, 99999999]),
        (DAYS.strftime("%Y%m%d%H%M").astype(int), [0, 999912312359]),
        (DAYS.strftime("%Y%m%d%H%M%S").astype(int), [99991231235959]),
        (DAYS.astype(str), ["9999-12-31"]),
        (DAYS.astype(str), ["0001-01-01"]),
    ],
)
def test_placeholders_are_named_as_strays_beside_another_dated_relation(times, placeholders):
    table = pd.concat([random_edges([*times, *placeholders]), random_edges(times, relation="viewed")])
    data = forecast_data(hv.load_dataset(table), Horizon.parse("7d"))
    assert data.notes[-1].startswith(f"Left out {len(placeholders)} row")
    for links in data.links.values():
        np.testing.assert_array_equal(np.unique(links.rows().time), np.unique(SECONDS))


def test_placeholders_among_months_and_years():
    months = np.array([month + year / 1e4 for year in (2022, 2023) for month in range(1, 13)])
    np.testing.assert_array_equal(number_seconds(np.append(months, [0, 12.9999]))[:-2], number_seconds(months))
    assert time_unit(np.append(np.arange(2000.0, 2024), [0, 9999])) == YEARS


@pytest.mark.parametrize("top", [12, 2200, 2.1e7, 4e12, 4e15])
def test_numbers_that_only_reach_the_size_of_dates_stay_plain(top):
    numbers = np.random.default_rng(0).uniform(0, top, 30_000).round(2 * (top < 100))
    assert number_seconds(numbers) is None and time_unit(numbers) == PLAIN


def test_a_small_relation_in_seconds_is_no_placeholder_among_milliseconds():
    data = hv.load_dataset(pd.concat([random_edges(SECONDS * 1000), random_edges(SECONDS[:5], relation="viewed")]))
    assert [links.rows().time.min() for links in data.links.values()] == [SECONDS[0]] * 2
