import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import dgl_hvgae as hv
from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers import read_source
from tests.graphs import LIKES, planted, random_pairs
from tests.tables import edge_rows


def test_a_dataset_comes_back_from_its_own_dgl_graph():
    data = planted()
    again = read_source(data.graph)
    np.testing.assert_array_equal(again.nodes["item"].features, data.nodes["item"].features)
    assert again.nodes["item"].ids.to_pylist()[9:11] == ["9", "10"]
    assert all((again.adjacency(relation) != data.adjacency(relation)).nnz == 0 for relation in data.links)


@pytest.mark.parametrize("targets", [(), ("likes",)])
def test_a_dgl_graphs_reverse_relation_does_not_reveal_held_out_links(targets):
    source, target = map(torch.tensor, random_pairs(20, 15, 100))
    graph = dgl.heterograph({tuple(LIKES): (source, target), ("item", "liked_by", "user"): (target, source)})
    graph.ndata["feat"] = {"user": torch.eye(20).to_sparse(), "item": torch.ones(15, 3, dtype=torch.float64)}
    data = hv.fit(graph, "h-gvae", targets=targets, epochs=1).data
    seen = data.training.adjacency(data.relation("liked_by")).T + data.training.adjacency(LIKES)
    for part in (Part.VALIDATION, Part.TEST):
        held = data.held_out(LIKES, part)
        assert len(held) and not seen[held.source, held.target].any()


def test_a_plain_dgl_graph_with_masks_weights_and_gaps():
    graph = dgl.graph(([0, 1, 2], [1, 2, 0]), num_nodes=4, idtype=torch.int32)
    graph.ndata["feat"], graph.ndata["label"] = torch.tensor([1, float("nan"), 3, 4]), torch.zeros(4)
    graph.edata.update(weight=torch.tensor([[1], [2], [3]]), val_mask=torch.eye(3)[0], test_mask=torch.eye(3)[2] > 0)
    data = read_source(graph)
    (links,) = data.links.values()
    assert (links.weight.tolist(), links.given_part.tolist()) == ([1, 2, 3], [1, 0, 2])
    assert data.nodes["_N"].features.tolist() == [[1], [0], [3], [4]]
    assert graph.ndata["feat"].isnan().any() and len(data.notes) == 2
    graph.ndata["feat"][0] = float("inf")
    with pytest.raises(InputError, match="infinite"):
        read_source(graph)


def test_scipy_matrices():
    (links,) = read_source(sp.csr_matrix([[0, 1], [1, 0]])).links.values()
    assert (len(links), links.directed, links.weight) == (1, False, None)
    wide = sp.csr_array([[0, 2, 0], [0, 0, 0]])
    assert edge_rows(read_source({LIKES: wide})) == [("user", "0", "likes", "item", "1")]
    with pytest.raises(InputError, match="3 of 'user', not 2"):
        read_source({LIKES: wide, ("user", "knows", "user"): sp.eye(3)})


def test_networkx_and_graphml_agree(tmp_path):
    graph = nx.MultiGraph()
    graph.add_node("007", type="user", name="Ann", age=30, pagerank=0.1)
    graph.add_node("tea", type="item")
    graph.add_node(7, type="user", name="Bob", age=40, pagerank=0.9)
    graph.add_edges_from([("007", "tea"), ("tea", 7)], relation="likes", weight=2.0)
    graph.add_edge(7, "007", relation="knows")
    nx.write_graphml(graph, tmp_path / "shop.graphml")
    for data in (read_source(graph), read_source(tmp_path / "shop.graphml")):
        assert [row[1:3] + row[4:] for row in edge_rows(data)] == [
            ("007", "knows", "7"), ("007", "likes", "tea"), ("7", "likes", "tea"),
        ]  # fmt: skip
        assert data.links[LIKES].weight.tolist() == [2, 2] and not data.links["user", "knows", "user"].directed
        assert data.nodes["user"].names.to_pylist() == ["Ann", "Bob"]
        assert [column["column"] for column in data.nodes["user"].encoding["columns"]] == ["age"]
    assert graph.nodes[7]["type"] == "user"


def test_networkx_faults():
    with pytest.raises(InputError, match="like 1 and '1'"):
        read_source(nx.Graph([(1, "1")]))
    with pytest.raises(InputError, match="no links"):
        read_source(nx.empty_graph(3))
    with pytest.raises(InputError, match="edge 2 to 3: 'relation' is blank"):
        read_source(nx.DiGraph([(1, 2, {"relation": "r"}), (2, 3, {})]))


def test_an_hgb_folder(write, tmp_path):
    write("hgb/node.dat", '0\t"Up"\t0\t1,2\n1\tHeat\t0\t3,4\n2\tAnn\t1\n')
    write("hgb/link.dat", "2\t0\t0\t1.0\n")
    write("hgb/link.dat.test", "2\t1\t0\t1.0\n")
    assert edge_rows(read_source(tmp_path / "hgb/link.dat"))[0] == ("1", "2", "0", "0", "0")
    info = {"node.dat": {"node type": {"0": "movie", "1": "actor"}}, "link.dat": {"0": {"meaning": "actor-movie"}}}
    write("hgb/info.dat", json.dumps(info))
    data = read_source(tmp_path / "hgb")
    assert data.nodes["movie"].features.tolist() == [[1, 2], [3, 4]] and data.nodes["actor"].features is None
    assert data.nodes["movie"].names.to_pylist() == ['"Up"', "Heat"]
    assert data.links["actor", "actor-movie", "movie"].given_part.tolist() == [Part.TRAIN, Part.TEST]
    write("hgb/link.dat", "2\t0\t0\t1.0\n\n2\t9\t0\t1.0\n")
    with pytest.raises(InputError, match=r"link\.dat, line 3: '9' is not in"):
        read_source(tmp_path / "hgb")


def test_a_dgl_csv_folder(write, tmp_path):
    write(
        "csv/meta.yaml",
        """
        dataset_name: shop
        node_data:
        - {file_name: users.csv, ntype: user}
        - {file_name: items.csv, ntype: item, node_id_field: sku}
        edge_data:
        - {file_name: likes.csv, etype: [user, likes, item]}
        """,
    )
    write("csv/users.csv", 'node_id,label,feat\nb,0,"0.5, 1"\na,1,"2, 3"\n')
    write("csv/items.csv", "sku\nx\ny\n")
    write("csv/likes.csv", "src_id,dst_id,val_mask,test_mask\na,x,False,True\nb,x,True,False\nb,y,False,False\n")
    data = read_source(tmp_path / "csv")
    assert data.name == "shop" and data.nodes["user"].features.tolist() == [[2, 3], [0.5, 1]]
    assert data.links[LIKES].given_part.tolist() == [Part.TEST, Part.VALIDATION, Part.TRAIN]


@pytest.mark.parametrize("source", [3, [("a", "b")], np.eye(3), {LIKES: np.eye(3)}])
def test_other_objects_are_refused(source):
    with pytest.raises(InputError, match="SciPy"):
        read_source(source)


def test_a_homogeneous_copy_has_the_types_of_its_original():
    data = planted()
    flat = dgl.to_homogeneous(data.graph)
    flat.ndata["feat"] = torch.arange(flat.num_nodes())
    again = read_source(flat)
    assert len(again.links) == len(data.links)
    for relation in data.links:
        numbers = (data.graph.get_ntype_id(relation[0]), data.graph.get_etype_id(tuple(relation)))
        numbered = again.relation(tuple(map(str, (*numbers, data.graph.get_ntype_id(relation[2])))))
        assert (again.adjacency(numbered) != data.adjacency(relation)).nnz == 0
    for nodes in again.nodes.values():
        assert nodes.features.ravel().tolist() == list(map(int, nodes.ids.to_pylist()))


@pytest.mark.parametrize(
    ("masks", "parts"),
    [
        ({"train_mask": "1000", "val_mask": "0100", "test_mask": "0010"}, [0, 1, 2, 3]),
        ({"train_mask": "1100", "val_mask": "0100"}, [0, 1, 2, 2]),
        ({"val_mask": "0100", "test_mask": "0011", "test_edge_mask": "0010"}, [0, 1, 2, 3]),
    ],
)
def test_edge_types_and_masks_mean_the_same_in_a_graph_and_in_its_files(write, masks, parts):
    columns = {"etype": [0, 0, 5, 5], **{name: list(map(int, flags)) for name, flags in masks.items()}}
    graph = dgl.graph(([0, 0, 0, 0], [1, 2, 3, 4]))
    graph.edata.update({name: torch.tensor(column) for name, column in columns.items()})
    write("nodes.csv", "node_id\n0\n1\n2\n3\n4\n")
    write("edges.csv", pd.DataFrame({"src_id": 0, "dst_id": [1, 2, 3, 4], **columns}).to_csv(index=False))
    meta = write("meta.yaml", "node_data: [{file_name: nodes.csv}]\nedge_data: [{file_name: edges.csv}]\n")
    for data in (read_source(graph), read_source(meta)):
        assert {key.name: links.given_part.tolist() for key, links in data.links.items()} == {
            "0": parts[:2],
            "5": parts[2:],
        }


@pytest.mark.parametrize("namespace", ['xmlns="http://graphml.graphdrawing.org/xmlns"', ""])
def test_nested_graphml_graphs_are_read(write, namespace):
    text = f"""<graphml {namespace}><graph edgedefault="directed"><node id="a"/>
        <node id="g"><graph><node id="b"/><edge source="b" target="c"/>
          <node id="h" yfiles.foldertype="group"><graph edgedefault="%s">
            <node id="c"/><node id="d"/><edge source="c" target="d"/></graph></node>
        </graph></node><edge source="a" target="g"/></graph></graphml>"""
    data = read_source(write("nested.graphml", text % "directed"))
    assert [row[1] + row[4] for row in edge_rows(data)] == ["ag", "bc", "cd"]
    with pytest.raises(InputError, match="directed=false edge"):
        read_source(write("nested.graphml", text % "undirected"))


@pytest.mark.parametrize(("written", "separator"), [("'^'", "^"), ("' '", " "), ("\\t", "\t")])
def test_a_dgl_csv_folder_has_the_separator_that_it_names(write, written, separator):
    write("nodes.csv", "node_id^feat\na^1,2\nb,c^3,4\n".replace("^", separator))
    write("edges.csv", f"src_id{separator}dst_id\na{separator}b,c\n")
    files = "node_data: [{file_name: nodes.csv}]\nedge_data: [{file_name: edges.csv}]\n"
    data = read_source(write("meta.yaml", f"separator: {written}\n{files}"))
    assert edge_rows(data) == [("_V", "a", "_E", "_V", "b,c")]
    assert data.nodes["_V"].features.tolist() == [[1, 2], [3, 4]]
