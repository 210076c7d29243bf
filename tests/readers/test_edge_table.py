import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.readers import limits, read_source
from tests.tables import HEADER, edge_rows, read_result, write_csv

HEAD = ",".join(HEADER)
CLEAN = f"{HEAD}\nuser,007,likes,item,NA\nuser,7,likes,item,Café\n"
ROWS = [("user", "007", "likes", "item", "NA"), ("user", "7", "likes", "item", "Café")]
LIKES = ("user", "likes", "item")


def test_ids_are_opaque_text_all_the_way_through_predict(hvgae, tmp_path):
    ids = ["nan", "NA", "null", "007", "7", "7.0", "12345678901234567890123", " x"]
    rows = [("user", user, "likes", "item", f"i{(at + step) % 9}") for at, user in enumerate(ids) for step in range(4)]
    assert read_source(write_csv(tmp_path / "edges.csv", rows)).nodes["user"].ids.to_pylist() == sorted(ids)
    hvgae("train edges.csv -o run --model h-gvae --epochs 1")
    assert set(read_result(hvgae("predict run --relation likes --top-k 1").stdout).source) == set(ids)


def test_one_name_between_other_types_is_two_relations(hvgae, tmp_path):
    rows = [(kind, f"s{n % 5}", "links", "page", f"p{n % 7}") for kind in ("post", "user") for n in range(20)]
    assert len(read_source(write_csv(tmp_path / "edges.csv", rows)).links) == 2
    refused = hvgae("train edges.csv -o run --target links", fails=True).output
    assert "'post:links:page' or 'user:links:page'" in refused
    hvgae("train edges.csv -o run --target post:links:page --model h-gvae --epochs 1")


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "the file is empty"),
        (f"{HEAD}\n", "no rows of data"),
        ("source_type,source,relation,target_type\nu,a,r,i\n", "Unknown column 'target'"),
        ("source_type,source,target_type,target\nu,a,i,b\n", "Unknown column 'relation'"),
        ("user,item\na,b\n", "needs a header with source_type"),
        ("user\titem\trating\na\tb\t4\n", "needs a header with source_type"),
        (f"{HEAD}\nu,a,r,i,b\nu,a,r,i,\n", "line 3: 'target' is blank"),
        (f'{HEAD}\n\nu,"a\nb",r,i,b\n,,,,\nu,a, ,i,c\n', "line 6: 'relation' is blank"),
        (f"{HEAD}\nu,a,r,i,b\nu,a,r,i,b,c\n", "line 3: 6 cells, not 5"),
        (f"{HEAD}\nu,a,r,i,b\nu,a,r\n", "line 3: 'target' is blank"),
        (f'{HEAD}\nu,a,r,i,"b\nu,a,r,i,c\n', "line 2: a quote is not closed"),
        (f"{HEAD}\nu,a,r,i,b\nU,c,r,i,b\nu,d,r,i,b\n", "line 3: 'U' is also spelled 'u'"),
        (f"{HEAD},weight\nu,a,r,i,b,2\nTotal,,,,,2\n", "line 3: this looks like a row of totals"),
        (f"{HEAD},weight\nu,a,r,i,b,987\nu,c,r,i,b,1.234\n".replace(",", ";"), "line 3: '1.234' has two meanings"),
        (f"{HEAD},source\nu,a,r,i,b,c\n", "2 columns are called 'source'"),
        (f"{HEAD},weight\nu,a,r,i,b,1\nu,c,r,i,b,much\n", "line 3: 'much' cannot be read as a number"),
        (f"{HEAD},weight\nu,a,q,i,b,\nu,a,r,i,b,1\nu,c,r,i,b,\n", "line 4: the weight is missing"),
        (f"{HEAD},weight\nu,a,r,i,b,inf\n", "line 2: 'weight' is infinite"),
        (f"{HEAD},split\nu,a,r,i,b,later\n", "line 2: 'split' is 'later'"),
        (CLEAN.encode() + "u,é,r,i,b\n".encode("latin-1"), "line 4: not UTF-8"),
    ],
)
def test_bad_tables_name_the_file_and_the_place(hvgae, write, tmp_path, content, message):
    (tmp_path / "edges.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    output = hvgae("preprocess edges.csv -o data", fails=True).output
    assert "edges.csv" in output and message in output
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "content",
    [
        ",target,relation,source,target_type,source_type\n0,NA,likes,007,item,user\n1,Café,likes,7,item,user\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("NA\n", "NA\n\n  \n,,,,\n"),
        CLEAN.replace(HEAD, HEAD.upper().replace("_", " ")),
        CLEAN.replace("user,7", " user ,7"),
        "Export of 3 May, by shop\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_tables_as_people_save_them_read_like_a_clean_one(write, content):
    assert edge_rows(read_source(write("my [2] *.CSV", content.encode()))) == ROWS


def test_gzip_parquet_xlsx_and_dataframes_agree(write, tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    frame.to_parquet(tmp_path / "edges.parquet")
    with xlsxwriter.Workbook(tmp_path / "edges.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Notes")
        sheet = book.add_worksheet("Edges")
        for at, row in enumerate([["A title"], [], HEADER, ROWS[0], ["user", 7, *ROWS[1][2:]]]):
            sheet.write_row(at, 1, row)
    zipped = write("edges.csv.gz", gzip.compress(CLEAN.encode()))
    in_memory = frame, frame.astype("category"), frame.set_index("source"), frame.assign(source=["007", 7])
    for source in (zipped, tmp_path / "edges.parquet", tmp_path / "edges.xlsx", *in_memory):
        assert edge_rows(read_source(source)) == ROWS


@pytest.mark.parametrize("name", ["edges.csv.gz", "edges.parquet", "edges.xlsx", "edges.graphml"])
def test_a_file_that_is_cut_short_is_refused(write, name):
    rows = "".join(f"u,{n},r,i,{n * 7919 % 10007}\n" for n in range(20_000))
    with pytest.raises(InputError, match=name):
        read_source(write(name, gzip.compress(f"{HEAD}\n{rows}".encode())[:-2000]))


def test_weights_times_and_parts_follow_their_rows(write):
    data = read_source(
        write(
            "edges.csv",
            f"""
            {HEAD},Weight,time,split,comment
            user,b,likes,item,x,2,1970-01-03,Test,
            item,x,in,shop,s,,,,
            user,a,likes,item,x,1.5,1970-01-02,train,
            user,a,likes,item,y,1,1970-01-05,valid,
            user,a,likes,item,x,3,1970-01-04,train,again
            """,
        )
    )
    likes, plain = data.links[LIKES], data.links["item", "in", "shop"]
    assert likes.weight.tolist() == [4.5, 1, 2]
    assert (likes.time / 86400).tolist() == [1, 4, 2]
    assert likes.given_part.tolist() == [Part.TRAIN, Part.VALIDATION, Part.TEST]
    assert plain.weight is plain.time is plain.given_part is None
    assert "merged 1 row whose pair another row has too" in " ".join(data.notes) and "'comment'" in " ".join(data.notes)


def test_ids_that_only_a_space_tells_apart_are_reported(write):
    assert "kept apart 1 id" in read_source(write("e.csv", CLEAN + "user,7 ,likes,item,NA\n")).notes[-1]


def test_whole_floats_are_the_same_ids_as_integers():
    frame = pd.DataFrame({"source": [123456789012.0, 7.0], "target": [7, 123456789012]})
    assert read_source(frame).nodes["node"].ids.to_pylist() == ["123456789012", "7"]


def test_triples_with_and_without_a_header(write):
    rows = 'a\tr\t"Paris"@en\nb\tr\ta\n'
    expected = [("node", "a", "r", "node", '"Paris"@en'), ("node", "b", "r", "node", "a")]
    assert edge_rows(read_source(write("kg.txt", rows))) == expected
    assert edge_rows(read_source(write("kg.txt", '"b"\t"r"\t"a"\n"c"\t"s"\t"b"\n')))[0] == expected[1]
    assert edge_rows(read_source(write("kg.tsv", "head\trelation\ttail\n" + rows))) == expected


def test_a_folder_of_parts_keeps_its_split_and_gains_validation_links(write, tmp_path):
    write("kg/train.txt", "".join(f"a{n}\tr\tb{n % 7}\n" for n in range(40)))
    write("kg/test.txt", "a1\tr\tb5\n")
    data = split_dataset(read_source(tmp_path / "kg"))
    (relation,) = data.targets
    assert [len(data.held_out(relation, part)) for part in (Part.TRAIN, Part.VALIDATION, Part.TEST)] == [38, 2, 1]
    assert data.nodes["node"].ids[data.held_out(relation, Part.TEST).target[0]].as_py() == "b5"


@pytest.mark.parametrize("limit", ["ROWS", "TABLE_BYTES", "COLUMNS", "LINE_BYTES", "NODE_TYPES"])
def test_input_past_a_limit_is_refused(write, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read_source(write("edges.csv", CLEAN))


def test_reading_does_not_import_torch(write):
    code = "import sys; from dgl_hvgae.readers import read_source; read_source(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, write("e.csv", CLEAN)], capture_output=True, text=True, check=True
    )
    assert not {"torch", "dgl", "sklearn", "numba"} & set(done.stdout.split())


ANY_ID = st.text(st.sampled_from("a7é,;\"'\t\n |#\\."), min_size=1, max_size=4).filter(str.strip)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(ANY_ID, st.sampled_from("rs"), ANY_ID), min_size=1, max_size=8), st.integers(0, 99))
def test_any_ids_survive_and_row_order_does_not_matter(tmp_path_factory, triples, seed):
    rows = [("u", source, name, "i", target) for source, name, target in triples]
    path = tmp_path_factory.mktemp("order") / "edges.csv"
    data = read_source(write_csv(path, rows))
    shuffled = read_source(write_csv(path, [rows[at] for at in np.random.default_rng(seed).permutation(len(rows))]))
    assert set(edge_rows(data)) == set(rows)
    assert edge_rows(shuffled) == edge_rows(data)
