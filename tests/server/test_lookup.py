import re

import numpy as np
import pyarrow as pa
import pytest

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.server import neighbours
from dgl_hvgae.server.search import NodeSearch
from tests.server.clients import TOKEN, cause, client_of

SAW, KNOWS = Relation("user", "saw", "film"), Relation("user", "knows", "user")
TITLES = ["Animatrix", "Enter the Matrix", "Matrix, The (1999)", "MATRIX", "Amélie", "Schindler's List", "!!!", None]


@pytest.fixture(scope="module")
def films():
    nodes = {
        "film": Nodes(pa.array([f"f{at}" for at in range(len(TITLES))]), pa.array(TITLES)),
        "user": Nodes(pa.array(["10", "1", "21", "100"])),
    }
    saw = merge_links(np.array([1, 1, 1, 2]), np.array([0, 4, 5, 4]), within_type=False, time=np.array([1.0, 3, 2, 4]))
    knows = merge_links(np.array([0, 1]), np.array([1, 2]), within_type=True, directed=False)
    return Dataset(nodes, {SAW: saw, KNOWS: knows})


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("matrix", ["f3", "f2", "f1", "f0"]),
        ("1999 the matr", ["f2"]),
        ("1", ["1"]),
        (" USER 1 ", ["1"]),
        ("0", ["f0", "10", "100"]),
        ("amelie", ["f4"]),
        ("schindler’s", ["f5"]),
        ("!!!", ["f6"]),
        (".*", []),
        (" ", []),
    ],
)
def test_search_puts_exact_matches_first(films, query, ids):
    search = NodeSearch(films)
    for count in (1, 2, 10):
        assert [node.id for node, _ in search.find(query, count)] == ids[:count]


def test_links_are_listed_from_either_end_and_the_newest_first(films):
    def linked(*asked, part=slice(None)):
        return [row["id"] for row in neighbours.links_of(films, *asked, part)]

    assert linked(SAW, False, "1") == ["f4", "f5", "f0"] and linked(SAW, False, "1", part=slice(2, 4)) == ["f0"]
    assert linked(SAW, True, "f4") == ["21", "1"] and linked(KNOWS, False, "1") == ["10", "21"]
    sides = neighbours.describe(films, "user", "1")["sides"]
    assert [tuple(side.values()) for side in sides] == [("saw", False, 3), ("knows", False, 2)]


def test_only_the_empty_page_needs_no_token(planted_run):
    client = client_of(planted_run, token=TOKEN)
    page = client.get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"] and "user1" not in page.text
    assert [client.get(part).status_code for part in re.findall(r'"(web/[\w.]+)"', page.text)] == [200] * 3
    for route in ("run", "search?q=user1&count=1", "node?type=user&id=user1", "links"):
        cause(client.get(f"/lookup/{route}"), 401)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/web/__init__.py", 404, "no such path"),
        ("/lookup/search?q=a&count=1001", 400, "count"),
        ("/lookup/node?type=planet&id=user1", 400, "no planet"),
        ("/lookup/links?relation=hates&reverse=0&id=user1&start=0&count=1", 400, "hates"),
        ("/lookup/links?relation=likes&reverse=1&id=user1&start=0&count=1", 400, "no item"),
        ("/lookup/links?relation=likes&reverse=0&id=user1&start=-1&count=1", 400, "start"),
    ],
)
def test_bad_requests_are_refused_with_the_cause(client, path, status, words):
    assert words in cause(client.get(path), status)
