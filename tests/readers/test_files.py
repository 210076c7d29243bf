"""From a file's bytes to a table."""

import bz2
import csv
import gzip
import json
import lzma
import tracemalloc
import uuid
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from dgl_hvgae.errors import InputError, StorageError
from dgl_hvgae.inputs import protecting_inputs, record_output
from dgl_hvgae.readers import limits, read_source
from dgl_hvgae.readers.formats import rows as row_parser
from dgl_hvgae.readers.formats import text as text_files
from dgl_hvgae.readers.formats.header import MissingHeaderError
from dgl_hvgae.readers.tables import read_table, table_paths
from dgl_hvgae.readers.values import Spelling, moments, numbers
from tests.tables import edge_rows

NAMES = ["user", "item", "stars"]
ROWS = [["u1", "Café", "4"], ["u2", "Muñoz", "5"], ["u1", "Heat", "3"], ["u3", "Heat", "1"]]
BODY = "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = "user,item,stars\n" + BODY
SEEDED = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def cells(table, names=None):
    return [list(row) for row in zip(*(table.text(name).to_pylist() for name in names or table.names), strict=True)]


def encoded(content):
    return content if isinstance(content, bytes) else content.encode()


@pytest.mark.parametrize("wanted", [NAMES, []])
@pytest.mark.parametrize(
    "content",
    [
        "\n\n\n" + CLEAN,
        '"A title\nof two lines"\n\n' + CLEAN,
        '# made by "export, version 2\n#\n' + CLEAN,
        "# one, two, three\n" * 80 + CLEAN,
        CLEAN.replace("u2", '# 12" singles follow\nu2') + "#end\n",
        "#" + CLEAN,
        "Export of 3 May, by shop\n" + CLEAN,
        CLEAN.replace("stars\n", "stars\n----,----,-----\n"),
        CLEAN.replace("u2", "user,item,stars\nu2"),
        CLEAN.replace("u2", "\ufeffUSER,ITEM,STARS\nu2"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "   ").replace("\n", " \n "),
        CLEAN.replace(",", "::"),
        CLEAN.replace(",", " | "),
        "| user | item | stars |\n|---|---|--:|\n" + "".join(f"| {' | '.join(row)} |\n" for row in ROWS),
        CLEAN.replace(",", " | ").replace("stars\n", "stars\n-----+------+-----\n"),
        "# " + CLEAN,
        CLEAN.replace(",", ", ").replace("Heat", '"Heat"'),
        *(CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        *(module.compress(CLEAN.encode("utf-16")) for module in (gzip, bz2, lzma)),
    ],
)
def test_text_as_it_is_saved_reads_like_a_clean_file(write, content, wanted):
    assert cells(read_table(write("ratings.dat", encoded(content)), wanted), NAMES) == ROWS


def test_a_header_may_be_the_last_comment(write):
    path = write("snap.txt", "# A graph\n# user\titem\tstars\n" + BODY.replace(",", "\t"))
    assert cells(read_table(path, NAMES)) == cells(read_table(path, NAMES, has_header=False)) == ROWS


def test_a_wrapped_header_cell_is_one_name_and_lines_keep_their_numbers(write):
    table = read_table(write("t.csv", b'\r\nuser,"Unit\nprice"\r\na,1\r\n\r\nb,2\r\n'), ["user", "unit price"])
    assert cells(table) == [["a", "1"], ["b", "2"]] and table.locate(1) == "line 6"


@pytest.mark.parametrize("between", [0, 1, 100])
@pytest.mark.parametrize("column", [0, 1, 2])
def test_two_stray_quotes_swallow_no_rows(write, between, column):
    rows = [[f"u{at}", f"film{at}", "x"] for at in range(between + 3)]
    rows[0][column], rows[-2][column] = '"Heat', 'Single 12"'
    text = "".join("\t".join(row) + "\n" for row in [NAMES, *rows])
    assert cells(read_table(write("t.tsv", text))) == rows
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read_table(write("t.csv", text.replace("\t", ",")))


def test_an_address_of_several_lines_is_one_cell(write):
    address = "12 Main St\nFloor 2, left\n# 4\nSpringfield, IL"
    assert cells(read_table(write("t.csv", f'id,address\n1,"{address}"\n'))) == [["1", address]]


def test_cells_of_several_lines_may_look_like_rows_by_chance(write):
    rows = [["1", "12 Main St\nYork,NY"], ["2", "3 High St\nLeeds"], ["3", "PO Box 7\nBath"]]
    text = "id,address\n" + "".join(f'{key},"{address}"\n' for key, address in rows)
    assert cells(read_table(write("t.csv", text))) == rows
    with pytest.raises(InputError, match="line 8: a quote is not closed"):
        read_table(write("t.csv", text + '4,"Home\n' + "5,Away\n" * 9 + '6,Flat 12"\n'))


def test_text_may_start_like_parquet(write):
    assert read_table(write("t.tsv", "PAR1\tF2\n"), NAMES[:2], has_header=False).text("user").to_pylist() == ["PAR1"]


CELL = st.text(st.sampled_from('a7,;"\t\r\n #'), max_size=4)


@SEEDED
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from([0, 1]))
def test_what_a_csv_writer_writes_comes_back_or_is_refused(tmp_path_factory, pairs, separator, quoting):
    rows = [[f"u{at}", one or None, other or None, "z"] for at, (one, other) in enumerate(pairs)]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([[*NAMES, "end"], *rows])
    try:
        assert cells(read_table(path, NAMES)) == rows
    except InputError as error:
        assert "a quote is not closed" in str(error) and any(separator in "".join(pair) for pair in pairs)


@SEEDED
@given(st.text(st.sampled_from('aa,,"\r\n\n #'), max_size=14))
def test_both_parsers_agree_on_any_text(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"user,item\n{body}".encode())

    def outcome():
        try:
            table = read_table(path, NAMES[:2])
        except InputError as error:
            return str(error)
        return cells(table), table.locate(len(table) - 1)

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_parser, "_arrow_cells", lambda *_: None)
        assert outcome() == fast


def test_hashtags_are_ids(write):
    table = read_table(write("t.csv", 'tag,user\n#python,a\n"# 1",b\n#dgl,a\npython,c\n'))
    assert table.text("tag").to_pylist() == ["#python", "# 1", "#dgl", "python"]
    assert cells(read_table(write("t.csv", "tag,note\n#a,\n# a comment\n#b,x\n"))) == [["#a", None], ["#b", "x"]]


@pytest.mark.parametrize("rows", [[["#", "a"], ["##", "b"], ["c", "a"]], [["a", "x"], ["#", None]], [["a"], ["#"]]])
def test_a_bare_hash_is_an_id(write, rows):
    lines = [NAMES[: len(rows[0])], *rows]
    assert cells(read_table(write("t.csv", "".join(",".join(c or "" for c in row) + "\n" for row in lines)))) == rows


@pytest.mark.parametrize("name", ["% done", "# of items"])
def test_a_column_name_may_start_like_a_comment(write, name):
    assert cells(read_table(write("t.csv", f"{name},user\n5,a\n"), [name, "user"]), [name, "user"]) == [["5", "a"]]


def test_a_row_that_equals_numbered_names_is_data(write):
    table = read_table(write("t.csv", "0,1\n5,6\n0,1\n1,0\n"), ["0", "1"])
    assert cells(table) == [["5", "6"], ["0", "1"], ["1", "0"]]


def test_a_vocabulary_may_list_the_name_of_its_column(write):
    words = ["word", *(letter * 2 for letter in "abcdefghijklmnopqrstuvwxyz")]
    assert read_table(write("t.csv", "word,pos\n" + "".join(f"{word},n\n" for word in words))).names == ["word", "pos"]


def test_the_sizes_of_a_matrix_market_file_are_no_link(write):
    path = write("t.mtx", "%%MatrixMarket matrix coordinate real general\n% by hand\n9 9 2\n1 2 5\n3 4 1\n")
    assert cells(read_table(path, NAMES, has_header=False)) == [["1", "2", "5"], ["3", "4", "1"]]


def test_arrow_holds_no_memory_that_python_owns(write, monkeypatch):
    """Its threads would need the GIL to release that, which aborts a process that is exiting."""
    given, reader = [], pa.BufferReader
    monkeypatch.setattr(pa, "BufferReader", lambda buffer: given.append(buffer) or reader(buffer))
    assert cells(read_table(write("t.csv", CLEAN))) == ROWS
    assert given and all(buffer.is_mutable for buffer in given)  # a view of `bytes` is not


def test_rows_may_leave_off_their_last_empty_cells(write):
    table = read_table(write("t.tsv", "id\tkind\tname\txref\na\tgene\nb\tgene\tB\tx\nc\tdrug\tC\n"))
    assert cells(table) == [["a", "gene", None, None], ["b", "gene", "B", "x"], ["c", "drug", "C", None]]
    assert "2 rows" in table.notes[0]
    assert len(read_table(write("t.tsv", "id\tkind\tname\n" + "a\tgene\n" * 4))) == 4


@pytest.mark.parametrize(
    "content, message",
    [
        (CLEAN + "# one, two, three\n", "line 6: '# one' could start a comment or a row"),
        (CLEAN + "#u2,Fargo,2\n", "line 6: '#u2' could start a comment or a row"),
        (CLEAN + "item,user,stars\nHeat,u4,2\n", "line 6: a second header"),
        (CLEAN + "(4 rows)\n", "line 6: 1 cell, not 3"),
        (CLEAN + "```\n", "line 6: 1 cell, not 3"),
        (CLEAN + "u4,He", "line 6: 2 cells, not 3"),
        (CLEAN + "u4,Die\nHard,2\n", "line 6: 2 cells, not 3"),
        (CLEAN + "u4,Up,\nu5,Up,\nu6,2\n", "line 8: 2 cells, not 3"),
        ("user,item\n" + "u1,Иван Петров\n" * 50, "line 2: not UTF-8"),
    ],
)
def test_lines_that_may_not_be_rows_are_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write("t.csv", content.encode("cp1251" if "Иван" in content else "utf-8")))


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "1,2\n2,1\n1,2\n3,4\n",
        "1,10\n2,11\n3,12\n",
        "ann,Heat\nbob,Up\nann,Up\n",
        "1::1193::5\n2::661::3\n3::914::3\n",
    ],
)
def test_data_does_not_become_a_header(write, content):
    path = write("t.csv", content)
    with pytest.raises(MissingHeaderError, match="no header") as refusal:
        read_table(path)
    assert len(read_table(path, NAMES[: refusal.value.width], has_header=False)) == content.count("\n")


@pytest.mark.parametrize(
    "content",
    ["name,2020,2021\nann,1,2\nbob,3,4\n", "country,2020,2021\nPeru,1,2\nChad,3,4\n", "gene1,gene2\ngene7,gene8\n"],
)
def test_a_header_may_hold_numbers(write, content):
    assert read_table(write("t.csv", content)).names == content.split()[0].split(",")


def test_a_header_does_not_become_data(write):
    assert cells(read_table(write("t.csv", CLEAN), NAMES, has_header=False)) == ROWS
    with pytest.raises(InputError, match=r"line 1: .* looks like a header"):
        read_table(write("t.csv", CLEAN), ["who", "what", "score"], has_header=False)


@pytest.mark.parametrize(
    "name, title, wanted", [("t.txt", "Film title", ["film title"]), ("t.csv", "Film title", []), ("t.txt", "Film", [])]
)
def test_names_with_spaces_are_one_column(write, name, title, wanted):
    assert cells(read_table(write(name, title + "\nDie Hard" * 20), wanted)) == [["Die Hard"]] * 20


def test_double_colons_win_over_the_bars_of_a_list_column(write):
    table = read_table(write("t.dat", "id::title::genres\n1::Heat, The::a|b\n2::Up::c\n3::Big::a|b|c\n"))
    assert table.text("genres").to_pylist() == ["a|b", "c", "a|b|c"]


@pytest.mark.parametrize(
    "line, row",
    [
        ("{0}::Heat::a|b", ["7", "Heat", "a|b"]),
        ("{0}::Heat, The::a", ["7", "Heat, The", "a"]),
        ("{0}::a|b", ["7", "a|b"]),
        ("Gene::{0}|Drug::{0}", ["Gene::7", "Drug::7"]),
    ],
)
def test_double_colons_and_one_other_separator_on_every_line(write, line, row):
    path = write("t.dat", "".join(line.format(number) + "\n" for number in (7, 8, 9)))
    with pytest.raises(MissingHeaderError) as refusal:
        read_table(path)
    assert cells(read_table(path, NAMES[: refusal.value.width], has_header=False))[0] == row


def test_decimal_commas_in_one_column_make_points_in_another_unclear(write):
    table = read_table(write("t.tsv", "item\tprice\tsold\na\t2,5\t1.234\nb\t3\t987\n"))
    with pytest.raises(InputError, match="two meanings"):
        numbers(table, "sold", Spelling())


def test_a_zero_byte_is_a_character(write):
    assert cells(read_table(write("t.csv", CLEAN.replace("Heat", "H\0"))))[-1] == ["u3", "H\0", "1"]


def test_the_encoding_is_noted_and_can_be_stated(write):
    assert "read as Windows-1252" in read_table(write("t.csv", CLEAN.encode("cp1252"))).notes[0]
    path = write("t.csv", "user,item\nŁukasz,Żółć\n".encode("cp1250"))
    assert cells(read_table(path, encoding="cp1250")) == [["Łukasz", "Żółć"]]
    with pytest.raises(InputError, match="unknown `encoding` 'polish'"):
        read_table(path, encoding="polish")


@pytest.mark.parametrize(
    "row",
    [
        lambda n: (n % 40, n * 7 % 31, 1 + n % 5),
        lambda n: (f"u{n % 40}", f"i{n * 7 % 31}", 1 + n % 5),
        lambda n: (n % 40, f"i{n * 7 % 31}", 1 + n % 5),
        lambda n: (f"u{n % 40}", f"i{n * 7 % 31}", n / 7),
        lambda n: (n % 40, n * 7 % 31, 1_700_000_000 + n),
        lambda n: (f"u{n % 40}", f"i{n * 7 % 31}", f"2024-01-{1 + n % 28:02}"),
        lambda n: (f"u{n % 40}", f"i{n * 7 % 31}", ("like", "dislike")[n % 2]),
        lambda n: (f"e{n % 40}", f"e{n * 7 % 31}", f"r{n % 4}"),
    ],
)
@pytest.mark.parametrize("is_split", [False, True])
def test_ratings_are_no_triples(write, row, is_split):
    text = "".join("\t".join(map(str, row(n))) + "\n" for n in range(300))
    paths = [write(f"data/{part}.txt", text) for part in ("train", "test")]
    with pytest.raises(InputError, match="do not look like head, relation and tail"):
        read_source(paths[0].parent if is_split else paths[0])


@pytest.mark.parametrize("separator", ["\t", " ", ","])
@pytest.mark.parametrize("node, relation", [("{}", "{}"), ("{:08}", "_r{}"), ("Q{}", "P{}"), ("/m/0{:x}", "/r/{}")])
def test_triples_without_a_header(write, separator, node, relation):
    rows = [(node.format(n % 40), relation.format(n % 3), node.format(n * 7 % 31)) for n in range(300)]
    data = read_source(write("kg.txt", "".join(separator.join(row) + "\n" for row in rows)))
    assert {(row[1], row[2], row[4]) for row in edge_rows(data)} == set(rows)


def test_triples_may_lead_to_numbered_items(write):
    rows = {(f"u{n % 40}", ("bought", "viewed")[n % 2], str(n * 7 % 31)) for n in range(300)}
    data = read_source(write("kg.txt", "".join("\t".join(row) + "\n" for row in sorted(rows))))
    assert {(row[1], row[2], row[4]) for row in edge_rows(data)} == rows


def workbook(path, rows, change=lambda sheet: None):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at + 1, 1, row)
        change(sheet)
    return path


def test_typed_cells_keep_their_values_beside_text(tmp_path):
    rows = [["id", "a", "b", "day"], [7, 1.125, 1.125, datetime(2024, 2, 1)], ["x", 2.5, "1.250", "03/02/2024"]]
    table = read_table(workbook(tmp_path / "t.xlsx", rows))
    spelling = Spelling(",", "%d/%m/%Y")
    assert table.text("id").to_pylist() == ["7", "x"] and table.locate(0) == "row 3"
    assert numbers(table, "a", spelling).tolist() == [1.125, 2.5]
    assert numbers(table, "b", spelling).tolist() == [1.125, 1250]
    assert (moments(table, "day", spelling) / 86400).tolist() == [19754, 19756]


@pytest.mark.parametrize("names", [NAMES, ["margin", *NAMES]])
def test_a_sheet_without_a_header(tmp_path, names):
    assert cells(read_table(workbook(tmp_path / "t.xlsx", ROWS), names, has_header=False), NAMES) == ROWS


def test_merged_cells_fill_all_their_rows(tmp_path):
    def merge(sheet):
        sheet.merge_range("B1:D1", "A title")
        sheet.merge_range("B3:B4", "ann")
        sheet.merge_range("D4:D5", 2)

    path = workbook(tmp_path / "t.xlsx", [NAMES, [None, "a", 1], [None, "b"], ["bob", "c"]], merge)
    assert cells(read_table(path)) == [["ann", "a", "1"], ["ann", "b", "2"], ["bob", "c", "2"]]


def ods(path, rows):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    rows = rows.replace("[", '<table:table-cell office:value-type="string"').replace("|", "><text:p>")
    rows = (
        rows.replace("]", "</text:p></table:table-cell>")
        .replace("{", "<table:table-row")
        .replace("}", "</table:table-row>")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">{rows}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


def test_merged_and_stray_cells_in_ods(tmp_path):
    rows = '{>[|user][|item]}{>[ table:number-rows-spanned="2"|ann][|a]}{><table:covered-table-cell/>[|b]}'
    rows += '{ table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="1000"/>}'
    assert cells(read_table(ods(tmp_path / "t.ods", rows))) == [["ann", "a"], ["ann", "b"]]
    with pytest.raises(InputError, match="a stray cell"):
        read_table(ods(tmp_path / "t.ods", rows + '{><table:table-cell table:number-columns-repeated="50"/>[|x]}'))


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576", "B1048576", "XFD900"])
def test_a_stray_cell_is_skipped_by_name(tmp_path, cell):
    table = read_table(workbook(tmp_path / "t.xlsx", [NAMES, *ROWS], lambda sheet: sheet.write(cell, "x")))
    assert cells(table) == ROWS and f"skipped 1 cell far from the table: '{cell}'" in table.notes[0]


def test_a_blank_cell_nearby_is_skipped_and_a_row_far_away_is_refused(tmp_path):
    near = workbook(tmp_path / "near.xlsx", [NAMES, *ROWS], lambda sheet: sheet.write("Z5000", " "))
    assert cells(read_table(near), NAMES) == ROWS
    far = workbook(tmp_path / "far.xlsx", [NAMES, *ROWS], lambda sheet: sheet.write_row("X1048576", ROWS[0]))
    with pytest.raises(InputError, match="a stray cell"):
        read_table(far)


def test_a_second_sheet_of_edges_is_not_left_out(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as writer:
        for year in ("2023", "2024"):
            pd.DataFrame({"source": ["a"], "target": [year]}).to_excel(writer, sheet_name=year, index=False)
    with pytest.raises(InputError, match="the sheets '2023', '2024' all fit"):
        read_source(tmp_path / "t.xlsx")


def test_content_decides_the_format(write, tmp_path):
    pd.DataFrame(ROWS, columns=NAMES).to_parquet(tmp_path / "a.dat")
    workbook(tmp_path / "b.csv", [NAMES, *ROWS])
    write("c.xls", CLEAN.replace(",", "\t"))
    write("d.txt", "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in ROWS))
    write("e.json", json.dumps([dict(zip(NAMES, row, strict=True)) for row in ROWS], indent=1))
    write("f.inter", CLEAN.replace(",", "\t"))
    write("g/part-0.csv", CLEAN)
    tables = sorted(tmp_path.iterdir())
    write("README.txt", "a,b\nc,d\n")
    write("notes.txt", "These files came from the shop.\nAsk for more, if needed.\nThanks\n")
    write("letter.txt", "Dear all, here are\nthe files, as promised\n")
    write("settings.json", '{"a": {"b": 1}}')
    write("photo.png", b"\x89PNG\0\0,\n,\n,\n")
    write("others/users.csv", CLEAN)
    assert table_paths(tmp_path) == tables
    for path in tables:
        assert cells(read_table(path), NAMES) == ROWS


def test_parts_are_one_table(write, tmp_path):
    write("t/part-0.csv", CLEAN)
    write("t/part-1.csv", "")
    write("t/part-2.csv", "user,item,stars\n")
    write("t/part-3.csv.gz", gzip.compress(b"Stars,User,Item\n2,u9,Up\n"))
    write("t/_SUCCESS", "")
    write("t/.part-0.csv.crc", b"\0\1")
    for path in (tmp_path / "t", tmp_path / "t/part-*", tmp_path / "**/*.csv*"):
        table = read_table(path, NAMES)
        assert cells(table) == [*ROWS, ["u9", "Up", "2"]] and table.locate(4) == "part-3.csv.gz, line 2"
    with pytest.raises(StorageError, match="also an input"), protecting_inputs():
        record_output(tmp_path / "t/part-2.csv")
        read_table(tmp_path / "t")
    write("t/part-4.csv", "user,item\nu1,Up\n")
    with pytest.raises(InputError, match=r"part-4\.csv: it lacks 'stars'"):
        read_table(tmp_path / "t")
    with pytest.raises(InputError, match="no file with rows"):
        read_table(tmp_path / "t/*.parquet")


def test_partition_folders_are_columns(tmp_path):
    frame = pd.DataFrame({"source": [1, 2, 3], "relation": ["likes", "has a", "likes"], "target": ["a", "b", "c"]})
    frame.to_parquet(tmp_path / "edges", partition_cols=["relation"])
    assert {row[1:3] for row in edge_rows(read_source(tmp_path / "edges"))} == {
        ("1", "likes"),
        ("2", "has a"),
        ("3", "likes"),
    }


def test_uuids_and_dictionaries_in_parquet(tmp_path):
    one = uuid.UUID(int=7)
    columns = {
        "id": pa.array([one.bytes], pa.binary(16)),
        "kind": pa.array(["a"]).dictionary_encode(),
        "at": [{"x": 1}],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert cells(read_table(tmp_path / "t.parquet"), ["id", "kind", "at.x"]) == [[str(one), "a", "1"]]


def test_json_keeps_ids_lists_and_nested_keys(write):
    path = write(
        "t.jsonl",
        """
        {"id": 12345678901234567890123, "day": "2024-01-31", "tags": ["a", "b"], "by": {"name": "ann"}}

        {"id": "007", "tags": "c", "late": 1.5}
        """,
    )
    table = read_table(path)
    assert cells(table, ["id", "day", "by.name", "late"]) == [
        ["12345678901234567890123", "2024-01-31", "ann", None],
        ["007", None, None, "1.5"],
    ]
    assert table.column("tags").to_pylist() == [["a", "b"], ["c"]] and table.locate(1) == "line 3"
    with pytest.raises(InputError, match="line 2: not valid JSON"):
        read_table(write("t.jsonl", '{"id": 1}\n{"id": 2,\n'.strip()))


def test_n_triples(write):
    path = write(
        "t.nt",
        r"""
        # A comment
        <urn:caf\u00E9> <urn:near> _:b1.
        _:b1	<urn:label>  "A \"bar\" . # here"@en . # another
        """,
    )
    assert cells(read_table(path)) == [
        ["urn:café", "urn:near", "_:b1"],
        ["_:b1", "urn:label", r'"A \"bar\" . # here"@en'],
    ]
    with pytest.raises(InputError, match="line 2: not a statement"):
        read_table(write("t.nt", "<a> <b> <c> .\n<a> <b> .\n"))


@pytest.mark.parametrize("limit", [{"TABLE_BYTES": 30 << 20}, {"FREELY_UNPACKED_BYTES": 30 << 20}, {"ROWS": 3 << 20}])
def test_a_compressed_file_past_a_limit_is_refused_in_little_memory(write, monkeypatch, limit):
    path = write("t.csv.gz", gzip.compress(b"user,item\n") + gzip.compress(b"a,bbbbb\n" * (1 << 17)) * 100)
    monkeypatch.setattr(text_files, "KEPT_BYTES", 1 << 20)
    monkeypatch.setattr(limits, *limit.popitem())
    tracemalloc.start()
    with pytest.raises(InputError, match="the limit is"):
        read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20


def test_a_large_compressed_file_is_measured_and_then_read_whole(write, monkeypatch):
    monkeypatch.setattr(text_files, "KEPT_BYTES", 20)
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 16)
    assert cells(read_table(write("t.csv.gz", gzip.compress(CLEAN.encode())))) == ROWS
