from dataclasses import replace

import pyarrow as pa
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.reports import write_report
from tests.graphs import planted
from tests.reports.names import FILMS, NAME, ODD_ID, PEOPLE, RELATION, TYPE


@pytest.fixture(scope="session")
def trained():
    """Markup in a node's name, a type, a relation and the dataset's name. Users and items both have the id 1."""
    data = planted(60, 48)
    renamed = {"item": TYPE, "likes": RELATION}
    nodes = dict(data.nodes)
    for name, names in (("user", PEOPLE), ("item", FILMS)):
        rows = range(len(nodes[name]))
        ids = [ODD_ID if (name, row) == ("user", 3) else str(row) for row in rows]
        nodes[name] = replace(nodes[name], ids=pa.array(ids), names=pa.array(map(names.get, rows)))
    nodes = {renamed.get(name, name): each for name, each in nodes.items()}
    links = {Relation(*(renamed.get(part, part) for part in relation)): each for relation, each in data.links.items()}
    return hv.fit(replace(data, nodes=nodes, links=links, name=NAME), "hetsann", epochs=4)


@pytest.fixture(scope="session")
def report(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(trained, path)
    return path
