from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.tables import frame_table
from dgl_hvgae.readers.values import Spelling, moments, numbers

DAYS = [datetime(2024, *day, tzinfo=UTC).timestamp() for day in ((2, 1), (1, 31))]


def column(read, cells, **spelling):
    return read(frame_table(pa.table({"x": cells, "row": range(len(cells))}), "t"), "x", Spelling(**spelling))


@pytest.mark.parametrize(
    "cells, spelling, expected",
    [
        (["1.5", "2e3", None], {}, [1.5, 2000, np.nan]),
        ([" 1.5 ", "NULL", "n/a", "−２"], {}, [1.5, np.nan, np.nan, -2]),
        (["1,234.5", "1,234"], {}, [1234.5, 1234]),
        (["1.234,5", "12,5", "1\xa0234"], {}, [1234.5, 12.5, 1234]),
        (["0,125"], {}, [0.125]),
        (["1,234", "1.234"], {"decimal": ","}, [1.234, 1234]),
        (["-999", "3"], {"missing": ("-999",)}, [np.nan, 3]),
        ([True, False], {}, [1, 0]),
    ],
)
def test_numbers(cells, spelling, expected):
    np.testing.assert_array_equal(column(numbers, cells, **spelling), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-31 00:00:00.000"],
        ["2024-02-01T01:00:00+01:00", "2024-01-31"],
        ["2024/02/01", "2024/01/31"],
        ["01/02/2024", "31/01/2024"],
        ["2/1/2024", "1/31/2024"],
        ["01.02.24", "31.01.24"],
        ["1 Feb 2024", "31 Jan 2024"],
        [date(2024, 2, 1), date(2024, 1, 31)],
        [str(int(day)) for day in DAYS],
    ],
)
def test_dates(cells):
    assert column(moments, cells).tolist() == DAYS


def test_a_month_whose_name_is_its_own_abbreviation():
    assert np.diff(column(moments, ["31 May 2024", "1 Jun 2024"])) == 86400
    assert np.diff(column(moments, ["May 31, 2024", "June 1, 2024"])) == 86400


@pytest.mark.parametrize(
    "read, cells, message",
    [
        (numbers, ["12", "1,234"], "position 1: '1,234' has two meanings"),
        (numbers, ["1.5", "2.5", "1,5"], "position 2: '1,5' cannot be read"),
        (moments, ["01/01/2024", "01/02/2024"], "position 1: '01/02/2024' has two meanings"),
        (moments, ["2024-01-31", "2024-02-31"], "position 1: '2024-02-31' cannot be read"),
        (moments, ["soon"], "position 0: 'soon' cannot be read"),
    ],
)
def test_unclear_values_are_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        column(read, cells)


def test_a_stated_format_settles_a_date():
    assert column(moments, ["01/02/2024"], date_format="%d/%m/%Y").tolist() == DAYS[:1]


def utc(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cells, spelling, expected",
    [
        (["1/13/2024 9:05:00 PM", "1/2/2024 12:05 a.m."], {}, [(2024, 1, 13, 21, 5), (2024, 1, 2, 0, 5)]),
        (["1/31/24 9:05", "2/1/24"], {}, [(2024, 1, 31, 9, 5), (2024, 2, 1)]),
        (["31-Jan-24", "1 February 55"], {}, [(2024, 1, 31), (1955, 2, 1)]),
        (["99-12-31", "00-01-15"], {}, [(1999, 12, 31), (2000, 1, 15)]),
        (["24-01-31", "55-02-03"], {"date_format": "%y-%m-%d"}, [(2024, 1, 31), (1955, 2, 3)]),
        (["12.2023", "01.2024", None], {}, [(2023, 12, 1), (2024, 1, 1)]),
        ([12.2019, 1.202], {}, [(2019, 12, 1), (2020, 1, 1)]),
        (["12/2023", "Jan 2024", "2024-02"], {}, [(2023, 12, 1), (2024, 1, 1), (2024, 2, 1)]),
        ([20231231, 20240101], {}, [(2023, 12, 31), (2024, 1, 1)]),
        (["20240131090500"], {}, [(2024, 1, 31, 9, 5)]),
        ([202401310905], {}, [(2024, 1, 31, 9, 5)]),
        (
            ["09:05 31/01/2024", "20240131 090500", "31.01.2024 09.05.00", "2024-01-31 9h05"],
            {},
            [(2024, 1, 31, 9, 5)] * 4,
        ),
        (["Jan 31, 2024 9 PM", "2024-01-31 22:00:00 +0100 CET"], {}, [(2024, 1, 31, 21)] * 2),
        (["Wed Jan 31 2024 22:00:00 GMT+0100 (Central European Time)"], {}, [(2024, 1, 31, 21)]),
        (["20240131T090500Z", "2024-01-31 09:05 UTC"], {}, [(2024, 1, 31, 9, 5)] * 2),
        (["Wed Jan 31 09:05:00 +0130 2024", "Wed, 31 Jan 2024 02:35:00 -0500"], {}, [(2024, 1, 31, 7, 35)] * 2),
        (["January 31st, 2024 at 9:05 AM", "2024年2月1日"], {}, [(2024, 1, 31, 9, 5), (2024, 2, 1)]),
        ([1706691900000, 1706691900000], {}, [(2024, 1, 31, 9, 5)] * 2),
        (["45322", "45323,5"], {"date_format": "excel"}, [(2024, 1, 31), (2024, 2, 1, 12)]),
        (["45322", "2024-02-01"], {}, [(2024, 1, 31), (2024, 2, 1)]),
    ],
)
def test_date_spellings(cells, spelling, expected):
    assert column(moments, cells, **spelling)[: len(expected)].tolist() == [utc(*fields) for fields in expected]


@pytest.mark.parametrize(
    "cells",
    [
        ["23-12-15", "24-01-31", "24-02-03"],
        ["23/12/15", "24/01/31"],
        ["01.13.20", "02.13.20", "13.01.20"],
        ["01.02.24", "31.01.24", "31.02.24"],
        ["12.23", "01.24"],
        ["2024.9", "2024.10"],
        ["Jan-24", "Feb-24"],
        ["2024-01-31 25:00"],
        ["9:05", "9:06"],
    ],
)
def test_unclear_dates_ask_for_a_format(cells):
    with pytest.raises(InputError, match="date_format"):
        column(moments, cells)


@pytest.mark.parametrize(
    "cells",
    [
        [1, 2, 50_000],
        [30_000, 45_322],
        [*range(20000101, 20000134)],
        [2023, 2024],
        [2023.25, 2024.5],
        [1.2, 2.2],
        [0.5, 10.25],
    ],
)
def test_plain_times_stay_as_they_are(cells):
    assert column(moments, cells).tolist() == column(moments, list(map(str, cells))).tolist() == cells


def test_serials_are_dates_in_a_column_of_dates_and_numbers_where_stated():
    table = frame_table(pa.table({"OrderDate": [45323, 45322]}), "t")
    assert moments(table, "OrderDate", Spelling()).tolist() == DAYS
    assert moments(table, "OrderDate", Spelling(date_format="number")).tolist() == [45323, 45322]
    assert moments(frame_table(pa.table({"update": [45323]}), "t"), "update", Spelling()).tolist() == [45323]


@pytest.mark.parametrize("mark", "/.-")
@pytest.mark.parametrize("order", ["dmY", "mdY", "Ymd", "dmy", "mdy", "ymd", "dby"])
def test_a_date_is_right_or_refused(mark, order):
    rng, read = np.random.default_rng(0), 0
    for span in np.repeat([3, 40, 400, 4000], 5):
        days = (rng.integers(8000, 19000) + rng.integers(span, size=30)) * 86400
        form = mark.join("%" + field for field in order) + rng.choice(["", " %H:%M", " %I:%M:%S %p"])
        cells = [datetime.fromtimestamp(day, UTC).strftime(form) for day in days]
        with suppress(InputError):
            assert column(moments, cells).tolist() == days.tolist(), cells
            read += 1
    assert read >= (10 if order != "ymd" else 1)


def test_one_currency_sign_is_dropped_and_two_are_refused():
    assert column(numbers, ["$1,200.50", "-$3", "4"]).tolist() == [1200.5, -3, 4]
    with pytest.raises(InputError, match="cannot be read"):
        column(numbers, ["$1", "2 €"])
