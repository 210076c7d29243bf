import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.readers import read_source
from tests.tables import edge_rows

NODES = "nodes:\n  n:\n    table: nodes.csv\n    id: id\n"
EDGES = (
    "edges:\n- table: edges.csv\n  relation: r\n  source: {type: n, column: from}\n  target: {type: n, column: to}\n"
)
VECTOR = "    name: label\n    attributes: {x: vector}\n"


@pytest.fixture
def describe(write):
    write("nodes.csv", "id,label,x,boss,tags\nc,C,3 30,NULL,p| q\na,A,1 10,c,\nb,B,2 20,c,q\n")
    write("edges.csv", "from,to\na,b\n")
    return lambda text: read_source(write("graph.yaml", text))


def test_features_follow_the_id_and_a_node_without_links_is_kept(describe):
    nodes = describe(NODES + VECTOR + EDGES).nodes["n"]
    assert (nodes.ids.to_pylist(), nodes.names.to_pylist()) == (["a", "b", "c"], ["A", "B", "C"])
    assert nodes.features.tolist() == [[1, 10], [2, 20], [3, 30]]


def test_an_id_that_its_table_lacks_is_never_dropped_in_silence(describe, write):
    write("edges.csv", "from,to\na,b\na,z\n")
    with pytest.raises(InputError, match=r"edges\.csv, line 3: the n 'z' is not in .*nodes\.csv"):
        describe(NODES + EDGES)
    added, skipped = (describe(f"{NODES}{VECTOR}    unknown_ids: {way}\n{EDGES}") for way in ("add", "skip"))
    assert added.nodes["n"].features[3].tolist() == [0, 0] and added.nodes["n"].names[3].as_py() is None
    assert (len(edge_rows(added)), len(edge_rows(skipped))) == (2, 1)
    for data in (added, skipped):
        assert any("edges.csv" in note and "line 3" in note and "'z'" in note for note in data.notes)


def test_foreign_keys_and_lists_are_relations(describe):
    data = describe(
        NODES
        + "    links:\n    - {column: boss, type: n}\n    - {relation: has, column: tags, type: tag, separator: '|'}\n"
        "targets: has\n"
    )
    assert [row[1:3] + row[4:] for row in edge_rows(data)] == [
        ("a", "boss", "c"), ("b", "boss", "c"), ("b", "has", "q"), ("c", "has", "p"), ("c", "has", "q"),
    ]  # fmt: skip
    assert data.default_targets == (("n", "has", "tag"),)
    assert sum("made no link from 1 row in which" in note for note in data.notes) == 2


def test_repeated_node_rows_merge_only_if_they_agree(describe, write):
    write("nodes.csv", "id,label,x\na,A,1\nb,B,2\na,A,1\n")
    assert any("merged 1 row" in note for note in describe(NODES + VECTOR + EDGES).notes)
    write("nodes.csv", "id,label,x\na,A,1\nb,B,2\na,A,5\n")
    with pytest.raises(InputError, match="line 4: the id 'a' is also on line 2, with another 'x'"):
        describe(NODES + VECTOR + EDGES)


def test_undirected_edges_weights_and_a_file_without_a_header(describe, write):
    write("edges.csv", "b;a;1,5\na;b;1,5\n")
    (links,) = describe(EDGES + "  directed: No\n  columns: [from, to, no]\n  weight: no\n").links.values()
    assert (links.directed, links.weight.tolist()) == (False, [1.5])


def test_the_users_own_files_are_the_split(describe, write):
    for name, pair in (("t", "a,b"), ("v", "a,c"), ("e", "b,c\nb,a")):
        write(f"{name}.csv", f"from,to\n{pair}\n" + "c,d\n" * (name == "t"))
    data = split_dataset(describe(EDGES.replace("edges.csv", "{train: t.csv, validation: v.csv, test: e.csv}")))
    assert data.split.config.kind == "given"
    # a→b stays a training link, though b→a is a test link.
    assert data.split.parts["n", "r", "n"].tolist() == [Part.TRAIN, Part.VALIDATION, Part.TEST, Part.TEST, Part.TRAIN]


def test_a_typed_edge_table_beside_node_tables(describe, write):
    write("edges.csv", "source_type,source,relation,target_type,target,stars\nn,a,r,m,x,4\n")
    data = describe(NODES + "edges:\n- {table: edges.csv, weight: stars}\n")
    assert data.links["n", "r", "m"].weight.tolist() == [4] and len(data.nodes["n"]) == 3


def test_vectors_in_a_numpy_file_follow_the_tables_rows(describe, tmp_path):
    np.save(tmp_path / "v.npy", np.array([[3.0], [1], [2]]))
    data = describe(NODES + "    attributes: {v: {kind: vector, file: v.npy}}\n" + EDGES)
    assert data.nodes["n"].features.ravel().tolist() == [1, 2, 3]


def test_a_lookup_joins_two_tables_unless_their_own_links_would_give_it_away():
    orders = pd.DataFrame({"order": [1, 2], "customer": ["ann", "bob"]})
    lines = pd.DataFrame({"order": [2, 1, 2], "product": ["tea", "jam", "jam"]})
    order, customer, product = ({"type": name, "column": name} for name in ("order", "customer", "product"))
    buyer = {"type": "customer", "column": "order", "lookup": {"table": orders, "column": "customer"}}
    bought = {"table": lines, "relation": "bought", "source": buyer, "target": product}
    pairs = [(row[1], row[4]) for row in edge_rows(read_source({"edges": [bought]}))]
    assert pairs == [("ann", "jam"), ("bob", "jam"), ("bob", "tea")]
    placed = {"table": orders, "relation": "placed", "source": customer, "target": order}
    holds = {"table": lines, "relation": "holds", "source": order, "target": product}
    with pytest.raises(InputError, match="give its held-out links away"):
        read_source({"edges": [bought, placed, holds]})


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "describes no links"),
        ("- a\n", "must hold `key: value` lines"),
        (NODES + "    atributes: {x: number}\n" + EDGES, "line 5: Unknown key 'atributes'. Did you mean 'attributes'"),
        (NODES + "    attributes: {x: numbr}\n" + EDGES, "line 5: .* Did you mean 'number'"),
        (NODES + "    id: label\n" + EDGES, "line 5: `id` is also on line 4"),
        (NODES.replace("    id: id\n", "") + EDGES, "line 2: `n` needs `id`"),
        (NODES.replace("nodes.csv", "gone.csv") + EDGES, "line 3: there is no file"),
        (NODES + "\tname: x\n", "line 5: not valid YAML"),
        (EDGES + "  directed: maybe\n", "line 6: Unknown value of `directed`"),
        (EDGES + "targets: [s]\n", "line 6: Unknown relation 's'"),
        (NODES + "    name: lable\n" + EDGES, "Did you mean 'label'"),
        (
            NODES + "    attributes: {tags: list}\n    links: [{column: tags, type: tag}]\n",
            "line 6: .* also an attribute",
        ),
    ],
)
def test_faults_name_their_line(describe, text, message):
    with pytest.raises(InputError, match=message):
        describe(text)


def test_an_edge_finds_the_listed_id_that_only_looks_different(describe, write):
    write("nodes.csv", "id\nCaf\u00e9\nb\n7\n")
    write("edges.csv", "from,to\nCafe\u0301,b \n7,b\n")
    data = describe(NODES + EDGES)
    assert [(row[1], row[4]) for row in edge_rows(data)] == [("7", "b"), ("Caf\u00e9", "b")]
    assert any("line 2" in note and "accent" in note for note in data.notes)
    write("edges.csv", "from,to\n7.0,b\n")
    with pytest.raises(InputError, match=r"line 2: the n '7.0' is not in .* Did you mean '7'"):
        describe(NODES + EDGES)


def test_a_blank_id_is_refused_by_a_message_that_names_the_way_to_skip_it(describe, write):
    write("edges.csv", "from,to,n\na,b,1\n,b,2\nb, ,3\nb,c,4\nc,a,NULL\n")
    with pytest.raises(InputError, match=r"line 3: 'from' is blank.*`skip_blank: \[from\]`"):
        describe(EDGES)
    data = describe(EDGES + "  skip_blank: [from, to, n]\n  weight: n\n")
    assert data.links["n", "r", "n"].weight.tolist() == [1, 4]
    assert sum("made no link from 1 row in which" in note for note in data.notes) == 3


def test_an_end_takes_the_name_that_most_rows_give_it(describe, write):
    write("edges.csv", "from,to,title\na,x,damaged\nb,x,Tea \nc,x,Tea\na,y,\n")
    data = describe(EDGES.replace("{type: n, column: to}", "{type: m, column: to, name: title}"))
    assert data.nodes["m"].names.to_pylist() == ["Tea", None]


def test_columns_name_the_relation_and_the_types(describe, write):
    write("edges.csv", "from,to,how,kind,target\na,x,likes,film,4\na,x,owns,book,2\nb,y,likes,film,1\n")
    text = EDGES.replace(": r\n", ": {column: how}\n").replace("n, column: to", "{column: kind}, column: to")
    data = describe(text + "  weight: target\n  positive: {column: target, min: 2}\n")
    assert edge_rows(data) == [("n", "a", "likes", "film", "x"), ("n", "a", "owns", "book", "x")]
    assert [links.weight.tolist() for links in data.links.values()] == [[4], [2]]


def test_a_node_table_of_several_types_gives_each_end_its_type(describe, write):
    write("nodes.csv", "id,kind,x\na,Thing|Drug,1\nb,Gene|Thing,2\nc,Thing|Gene,3\nd,Thing,4\n")
    write("edges.csv", "from,to\na,b\nc,b \n")
    text = NODES + "    type: {column: kind, separator: '|'}\n    attributes: {x: vector}\n"
    data = describe(text + EDGES)
    assert edge_rows(data) == [("Drug", "a", "r", "Gene", "b"), ("Gene", "c", "r", "Gene", "b")]
    assert data.nodes["Gene"].features.tolist() == [[2], [3]] and len(data.nodes["Thing"]) == 1
    write("edges.csv", "from,to\na,b\na,z\n")
    with pytest.raises(InputError, match="line 3: the n 'z' is not in"):
        describe(text + EDGES)
    assert edge_rows(describe(f"{text}    unknown_ids: add\n{EDGES}"))[1] == ("Drug", "a", "r", "n", "z")


def test_a_type_that_is_spelled_two_ways_in_a_node_table(describe, write):
    text = NODES + "    type: {column: kind}\n" + EDGES
    write("nodes.csv", "id,kind\na,Th\u00e9\nb,The\u0301 \n")
    assert list(describe(text).nodes) == ["Th\u00e9"]
    write("nodes.csv", "id,kind\nc,TEA\na,Tea\nb,Tea\n")
    with pytest.raises(InputError, match="line 2: 'TEA' is also spelled 'Tea'"):
        describe(text)


def test_an_end_of_several_types_needs_ids_that_tell_them_apart(describe, write):
    write("more.csv", "id\nx\nc\n")
    text = NODES + "  m: {table: more.csv, id: id}\n" + EDGES.replace("n, column: to", "[n, m], column: to")
    write("edges.csv", "from,to\na,b\na,x\n")
    assert list(describe(text).links) == [("n", "r", "m"), ("n", "r", "n")]
    write("edges.csv", "from,to\na,c\n")
    with pytest.raises(InputError, match="line 2: 'c' is the id of a n and of a m"):
        describe(text)


@pytest.mark.parametrize(
    ("time", "seconds"), [("1700000000000", 1.7e9), ("1700000000000000", 1.7e9), ("2023", 1704067199), ("7", None)]
)
def test_times_beside_dates_become_seconds_or_are_refused(write, time, seconds):
    path = write("edges.csv", f"source,relation,target,time\na,r,b,1700000001\na,s,b,{time}\n")
    if seconds is None:
        with pytest.raises(InputError, match=r"line 3: the times of 'node:s:node' are plain numbers"):
            read_source(path)
    else:
        assert [links.time[0] for links in read_source(path).links.values()] == [1700000001, seconds]


def test_a_sentence_models_folder_starts_from_the_description(describe, tmp_path, monkeypatch):
    loaded = []

    def load(name, **_):
        loaded.append(name)
        return SimpleNamespace(encode=lambda texts, **_: np.ones((len(texts), 2)))

    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=load))
    text = NODES + "    attributes: {label: {kind: sentences, model: encoder}}\n" + EDGES
    (tmp_path / "elsewhere/encoder").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="no folder"):
        describe(text)
    (tmp_path / "encoder").mkdir()
    describe(text)
    assert loaded == [str((tmp_path / "encoder").resolve())]


def test_a_table_may_be_a_glob_in_a_named_encoding(describe, write):
    for year, name in ((2023, "Žofie"), (2024, "Łucja")):
        write(f"edges-{year}.csv", f"from,to\n{name},b\n".encode("cp1250"))
    data = describe(EDGES.replace("edges.csv", "edges-*.csv") + "  encoding: cp1250\n")
    assert [row[1] for row in edge_rows(data)] == ["Łucja", "Žofie"]
