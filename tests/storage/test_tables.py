import codecs
import csv
import errno
import gzip
import io
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgl_hvgae.errors import HvgaeWarning, InputError, StorageError
from dgl_hvgae.storage import tables
from dgl_hvgae.storage.formulas import escape_formulas
from dgl_hvgae.storage.tables import write_delimited, write_table

FORMULAS = ["=1+1", "=A1", "+A1", "-2+3", "-A1", "+1-555-0100", "@SUM(A1)", "\t=1+1", " =A1", "=\nA1"]
PLAIN = ["@name", "@first.last", "-5", "+5", "-0.25", "-1e-3", "+4915112345", "-", "--", "=", "a=b", "'=1", "007", "NA"]


def ids(values):
    return pa.table({"id": values, "score": np.full(len(values), 0.1, np.float32)})


def test_only_formulas_get_an_apostrophe():
    assert escape_formulas(pa.array(FORMULAS + PLAIN)).to_pylist() == [f"'{text}" for text in FORMULAS] + PLAIN


def test_csv_warns_once_of_its_apostrophes(tmp_path):
    with pytest.warns(HvgaeWarning, match="'=A1'") as caught:
        write_table([ids(["=A1", "-5"]), ids(["=B1"])], tmp_path / "out.csv")
    assert len(caught) == 1
    assert (tmp_path / "out.csv").read_text() == "id,score\n'=A1,0.1\n-5,0.1\n'=B1,0.1\n"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text(" \t\r\n,;\"'=-@(a5é", min_size=1, max_size=5), max_size=4), st.sampled_from(",\t"))
def test_any_text_reads_back_from_a_delimited_file(values, delimiter):
    text, file = pa.array(values, pa.string()), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HvgaeWarning)
        write_delimited([ids(text)], file, delimiter)
    rows = list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter=delimiter))
    assert rows == [["id", "score"], *([value, "0.1"] for value in escape_formulas(text).to_pylist())]


def test_parquet_and_xlsx_hold_every_id_as_text(tmp_path):
    values = [*FORMULAS, *PLAIN, "{=A1}", "https://example.org"]
    for name in ("out.parquet", "OUT.XLSX"):
        write_table([ids(values[:3]), ids(values[3:])], tmp_path / name)
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == values
    rows = list(openpyxl.load_workbook(tmp_path / "OUT.XLSX").active.rows)[1:]
    assert [(text.value, text.data_type, score.value) for text, score in rows] == [(each, "s", 0.1) for each in values]


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
@pytest.mark.parametrize("values", [["a", "b"], ["Zoë", "b"], ["a", "b → 東京"]])
def test_text_beyond_ascii_in_any_block_gets_the_mark_that_excel_needs(tmp_path, name, separator, values):
    write_table([ids([value]) for value in values], tmp_path / name)
    assert (tmp_path / name).read_bytes().count(codecs.BOM_UTF8) == (not "".join(values).isascii())
    assert pd.read_csv(tmp_path / name, sep=separator)["id"].tolist() == values
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_file_that_is_a_mount_point_is_written_in_place(tmp_path, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "busy")

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", busy)
    write_table([ids(["a"])], tmp_path / "out.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["id,score\na,0.1\n"]


def test_gzip(tmp_path):
    write_table([ids(["a"])], tmp_path / "out.tsv.gz")
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()) == b"id\tscore\na\t0.1\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_failure_halfway_keeps_the_old_file(tmp_path, name):
    def blocks():
        yield ids(["a"])
        raise InputError("halfway")

    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="halfway"):
        write_table(blocks(), tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHEET_ROWS", 2)
    with pytest.raises(InputError, match="holds 2 rows"):
        write_table([ids(["a", "b", "c"])], tmp_path / "out.xlsx")
    with pytest.raises(InputError, match="32,767 characters"):
        write_table([ids(["a" * 40_000])], tmp_path / "out.xlsx")
    assert not any(tmp_path.iterdir())


def test_an_unknown_suffix_and_a_runs_own_file_are_refused(tmp_path, planted_run):
    with pytest.raises(InputError, match=r"\.parquet"):
        write_table([ids(["a"])], tmp_path / "out.npy")
    with pytest.raises(StorageError, match="part of a run"):
        write_table([ids(["a"])], planted_run / "nodes.parquet")
