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
    assert sum("is empty in 1 row" in note for note in data.notes) == 2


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
    # a→b trains in the user's files, but b→a is a test link.
    assert data.split.parts["n", "r", "n"].tolist() == [Part.TEST, Part.VALIDATION, Part.TEST, Part.TEST, Part.TRAIN]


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
