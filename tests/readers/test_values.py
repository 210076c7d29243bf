from datetime import date, datetime, timezone

import numpy as np
import pyarrow as pa
import pytest

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.tables import frame_table
from dgl_hvgae.readers.values import Spelling, moments, numbers

DAYS = [datetime(2024, *day, tzinfo=timezone.utc).timestamp() for day in ((2, 1), (1, 31))]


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
