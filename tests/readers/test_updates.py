"""New rows and removals are read as the tables of the run were."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.staleness import facts_after, is_retrain_due, retrain_advice
from dgl_hvgae.api.updating import updated_graph
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.schema import Relation
from tests.graphs import family_triples
from tests.tables import edge_rows

RATES = Relation("user", "rates", "film")
DESCRIPTION = """
nodes:
  film:
    table: films.csv
    id: film
    name: title
    attributes: {minutes: number, studio: category}
    links: [{relation: is, column: genres, type: genre, separator: "|"}]
edges:
- {table: ratings.csv, relation: rates, weight: stars, time: day, positive: {column: stars, min: 2},
   source: {type: user, column: user}, target: {type: film, column: film}}
- {table: friends.csv, relation: knows, source: {type: user, column: a}, target: {type: user, column: b}}
- {table: lines.csv, relation: bought, weight: amount, target: {type: film, column: item},
   source: {type: user, column: order, lookup: {table: orders.csv, column: buyer}},
   time: {column: order, lookup: {table: orders.csv, column: placed}}}
"""


def tables(seed):
    """Rows in the order in which they arrive. Only the first ones show that days come first and commas are decimal."""
    rng = np.random.default_rng(seed)

    def ids(prefix, count, most=12):
        return [f"{prefix}{rng.integers(2 + most * at // count):02}" for at in range(count)]

    def days(count):
        return ["25/01/2024", *(f"{rng.integers(1, 4):02}/{rng.integers(2, 5):02}/2024" for _ in range(count - 1))]

    films = [f"{at:02}" for at in range(14)]
    pairs = list(zip(ids("u", 10), ids("v", 10), strict=True))
    return {
        "films": pd.DataFrame(
            {
                "film": films,
                "title": [f"Film {film}" for film in films],
                "minutes": rng.integers(80, 120, 14),
                "studio": rng.choice(list("xy"), 14),
                "genres": rng.choice(["a", "a|b", "c"], 14),
            }
        ),
        "ratings": pd.DataFrame(
            {"user": ids("u", 60), "film": ids("", 60), "stars": [5, *rng.integers(1, 6, 59)], "day": days(60)}
        ),
        "friends": pd.DataFrame([each for pair in pairs for each in (pair, pair[::-1])], columns=["a", "b"]),
        "orders": pd.DataFrame({"order": range(40), "buyer": ids("u", 40, 4), "placed": days(40)}),
        "lines": pd.DataFrame(
            {"order": range(40), "item": ids("", 40, 4), "amount": ["1,5", *rng.choice(["1.250", "-2", "2"], 39)]}
        ),
    }


def write(folder, frames, description=None):
    folder.mkdir()
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    if description:
        (folder / "graph.yaml").write_text(description)
    return folder


def update(data, new_rows=None, remove=None, again=False, checksums=()):
    return updated_graph(data, new_rows, remove, checksums, again)


def content(data):
    """All that a dataset says, by ids."""
    found = {}
    for name, nodes in data.nodes.items():
        features = np.zeros((len(nodes), 0)) if nodes.features is None else sp.csr_matrix(nodes.features).toarray()
        names = [None] * len(nodes) if nodes.names is None else nodes.names.to_pylist()
        found[name] = sorted(zip(nodes.ids.to_pylist(), names, features.round(5).tolist(), strict=True))
    for relation, links in data.links.items():
        for kind, table in (("links", links), ("negatives", links.known_negatives()), ("rows", links.rows())):
            ends = zip(
                *(
                    data.nodes[n].ids.take(e).to_pylist()
                    for n, e in zip(relation.ends(), (table.source, table.target), strict=True)
                ),
                strict=True,
            )
            columns = [[pair if links.directed else tuple(sorted(pair)) for pair in ends], table.time]
            columns += [table.weight] * (kind == "links")
            found[relation, kind, links.directed] = sorted(zip(*(c for c in columns if c is not None), strict=True))
    return found


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return hv.load_dataset(write(tmp_path_factory.mktemp("tables") / "all", tables(0), DESCRIPTION))


@pytest.mark.parametrize("seed", range(6))
def test_updates_give_what_reading_all_rows_at_once_gives(tmp_path, seed):
    whole, rng = tables(seed), np.random.default_rng(seed)
    cuts = np.sort(rng.uniform(0.3, 1, 2))
    first, *steps = (
        {name: frame[2 * int(low * len(frame) / 2) : 2 * int(high * len(frame) / 2)] for name, frame in whole.items()}
        for low, high in zip([0, *cuts], [*cuts, 1], strict=True)
    )
    lenient = DESCRIPTION.replace("id: film", "id: film\n    unknown_ids: add")
    hv.save_dataset(hv.load_dataset(write(tmp_path / "first", first, lenient)), tmp_path / "stored")
    trained = updated = hv.load_dataset(tmp_path / "stored")
    for at, step in enumerate(steps):
        if seed % 2:  # told apart by their columns alone
            step = {f"export{number}": frame for number, frame in enumerate(step.values())}
        updated = update(updated, write(tmp_path / str(at), step), again=True).data
    assert content(updated) == content(hv.load_dataset(write(tmp_path / "all", whole, lenient), like=trained))
    assert all(updated.nodes[name].ids[: len(nodes)] == nodes.ids for name, nodes in trained.nodes.items())


def rating(**cells):
    return pd.DataFrame([{"user": "new", "film": "01", "stars": 5, "day": "02/05/2024", **cells}])


def test_one_row_is_read_with_the_run_s_date_order_and_rule(data, tmp_path):
    (tmp_path / "today.txt").write_text("Export\n\nDay;USER;Film;Stars\n02/05/2024;new;01;1,5\n")
    as_edges = pd.DataFrame({"source": ["new"], "relation": "rates", "target": "01", "weight": 1, "time": "2024-05-02"})
    for source in (rating(stars=1), tmp_path / "today.txt", as_edges):
        grown = update(data, source).data
        negatives = grown.links[RATES].negatives
        [time] = negatives.time[negatives.source == len(data.nodes["user"])]
        assert time == pd.Timestamp("2024-05-02").timestamp() and len(grown.links[RATES]) == len(data.links[RATES])


def test_a_node_s_new_row_replaces_its_name_attributes_and_listed_links(data, tmp_path):
    whole = tables(0)
    whole["films"].loc[3, ["title", "minutes", "genres"]] = "Cut", 200, "d"
    result = update(data, whole["films"][3:4])
    assert content(result.data) == content(hv.load_dataset(write(tmp_path / "all", whole, DESCRIPTION), like=data))
    assert result.changes.changed_nodes == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (rating().drop(columns="day"), "a column is missing. Unknown column 'day'"),
        (rating(day=17), "plain numbers"),
        (rating(stars="many"), "cannot be read as a number"),
        (pd.DataFrame({"x": [1], "y": [2]}), "no table of the run has the columns 'x', 'y'.*user, film, stars, day"),
        (pd.DataFrame({"order": [1], "item": ["01"], "amount": [1]}), "look up their ids or times in orders.csv"),
        (pd.DataFrame({"source": ["u00"], "target": ["01"]}), "several relations"),
        (pd.DataFrame({"source": ["u00"], "relation": "rates", "target": ["01"]}), "has a weight in the run"),
        (
            pd.DataFrame(
                {"source_type": ["User"], "source": "a", "relation": "knows", "target_type": "user", "target": "b"}
            ),
            "Did you mean 'user:knows:user'",
        ),
        (tables(0)["ratings"][-5:], "already has 5 of the 5 new rows of 'rates'"),
    ],
)
def test_rows_that_do_not_fit_are_refused(data, rows, message):
    with pytest.raises(InputError, match=message):
        update(data, rows)


def test_rows_that_were_added_before_never_count_twice_unnoticed(data):
    overlap = pd.concat([tables(0)["ratings"][-1:], rating(), rating(user="other")])
    assert "already has 1 of the 3" in update(data, overlap).changes.warnings[0]
    undated = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "weight": [1, 2]})
    once = update(hv.load_dataset(undated[:1]), undated)
    with pytest.raises(InputError, match="these very rows"):
        update(once.data, undated[::-1], checksums=once.checksums)
    twice = update(once.data, undated, again=True, checksums=once.checksums).data
    assert next(iter(twice.links.values())).weight.tolist() == [3, 4]
    whole = pd.DataFrame({"source": range(40), "target": 0, "weight": 2})
    with pytest.raises(InputError, match="look like the whole table"):
        update(hv.load_dataset(whole[:30]), whole)


@pytest.mark.parametrize("text", ["", "\n", "user,film,stars,day\n"])
def test_an_empty_file_changes_nothing(data, tmp_path, text):
    (tmp_path / "today.csv").write_text(text)
    result = update(data, tmp_path / "today.csv", tmp_path / "today.csv")
    assert content(result.data) == content(data) and "has no rows" in result.changes.warnings[0]
    assert str(result.changes) == "Nothing changed."


def test_a_dataset_with_no_description_takes_one_beside_the_rows(data, tmp_path):
    older = replace(data, reading=None)
    with pytest.raises(InputError, match=r"with a graph\.yaml, as the run keeps none"):
        update(older, rating())
    folder = write(tmp_path / "today", {"ratings": rating(day="2024-05-02")}, DESCRIPTION)
    updated = update(older, folder).data
    assert content(updated) == content(update(data, rating()).data)
    assert update(updated, rating(day="2024-05-03")).changes.rows == 1  # it has kept that description


def test_a_new_id_that_looks_like_an_old_one_is_pointed_out(data):
    [warning] = update(data, pd.concat([rating(user="a"), rating(user="u01 ")])).changes.warnings
    assert "Added the user 'u01 ' as a new node. Did you mean 'u01'?" in warning


@pytest.mark.parametrize("film", ["3", "3.0", "003"])
def test_an_old_number_in_a_new_spelling_is_refused(data, film):
    with pytest.raises(InputError, match=f"have the film '{film}', and the run has '03'"):
        update(data, rating(film=film))
    assert update(data, rating(film=film), again=True).data.nodes["film"].ids[-1].as_py() == film
    assert update(data, rating(film="30")).data.nodes["film"].ids[-1].as_py() == "30"


def test_side_relations_do_not_hide_that_a_retrain_is_due(data):
    size = len(data.links[RATES])
    rows = pd.concat([rating(user=f"new{at}") for at in range(size // 2)])
    facts = facts_after({}, data, [RATES], first := update(data, rows[1:]))
    assert not is_retrain_due(facts)
    pair = data.links[RATES].select(slice(2))
    gone = {end: data.nodes[end].ids.take(at).to_pylist() for end, at in zip(RATES.ends(), pair.ends(), strict=True)}
    facts = facts_after(facts, first.data, [RATES], update(first.data, remove=pd.DataFrame(gone)))
    assert facts["changed_target_links"] == size // 2 + 1 < facts["trained_links"] / 2
    assert "of the links to predict since training, so a retrain is due" in retrain_advice(facts)


def test_lookalike_tables_need_their_file_s_name_and_types_come_from_the_run(tmp_path):
    description = """
nodes: {entity: {table: nodes.csv, id: id, type: {column: labels, separator: "|"}}}
edges:
- {table: saw.csv, relation: saw, source: {type: entity, column: a}, target: {type: entity, column: b}}
- {table: made.csv, relation: made, source: {type: entity, column: a}, target: {type: entity, column: b}}
"""
    nodes = pd.DataFrame({"id": ["ann", "heat", "bob"], "labels": ["Thing|Person", "Thing|Film", "Thing|Person"]})
    links = pd.DataFrame({"a": ["ann", "bob"], "b": "heat"})
    first = {"nodes": nodes[:2], "saw": links[:1], "made": links[:1]}
    trained = hv.load_dataset(write(tmp_path / "first", first, description))
    with pytest.raises(InputError, match=r"Name its file as one of 'saw\.csv', 'made\.csv'"):
        update(trained, links[1:])
    updated = update(trained, write(tmp_path / "today", {"nodes": nodes[2:], "made": links[1:]})).data
    assert set(edge_rows(updated)) - set(edge_rows(trained)) == {("Person", "bob", "made", "Film", "heat")}


def test_a_few_triples_need_no_header_and_keep_their_direction(tmp_path):
    triples = family_triples(5)
    trained = hv.load_dataset(triples)
    for count, more in enumerate(([("x", "parent", "y")], [("x", "parent", "y"), ("y", "parent", "x")])):
        (path := tmp_path / f"{count}.txt").write_text("".join("\t".join(row) + "\n" for row in more))
        whole = hv.load_dataset(pd.concat([triples, pd.DataFrame(more, columns=triples.columns)]))
        assert content(update(trained, path).data) == content(whole)


def test_counters_stay_counters_and_files_without_a_header_are_read(tmp_path):
    description = "edges: [{table: log.txt, columns: [u, i, at], relation: saw, time: at, %s}]"
    ends = "source: {type: u, column: u}, target: {type: i, column: i}"
    (tmp_path / "graph.yaml").write_text(description % ends)
    (tmp_path / "log.txt").write_text("1 1 15000000\n2 1 18000000\n")
    (tmp_path / "more.txt").write_text("3 1 20240131\n")
    [links] = update(hv.load_dataset(tmp_path), tmp_path / "more.txt").data.links.values()
    assert links.time.tolist() == [15000000, 18000000, 20240131]


def test_a_graph_object_adds_its_edges():
    grown = update(hv.load_dataset(nx.path_graph(4)), nx.Graph([(3, 9)])).data
    assert content(grown) == content(hv.load_dataset(nx.Graph([(0, 1), (1, 2), (2, 3), (3, 9)])))


def test_nodes_are_removed_with_their_rows_however_they_are_named(data):
    left = {row for row in edge_rows(data) if "u01" not in row}
    forms = [{"type": ["User"], "id": ["u01"]}, {"id": ["u01"]}, {"user": ["u01"]}, {"a": ["u01 "]}]
    for remove in ({"user": "u01"}, *map(pd.DataFrame, forms)):
        result = update(data, rating(user="u01"), remove)
        assert set(edge_rows(result.data)) == left and "u01" not in repr(content(result.data))
        assert result.changes.removed_nodes == 1 and not result.changes.warnings
    assert "03" not in update(data, remove=tables(0)["films"][3:4]).data.nodes["film"].ids.to_pylist()


@pytest.mark.parametrize("top", ["Leavers of May\n\nuser", "sep=,\nuser", "User"])
def test_a_title_above_the_ids_to_remove_is_skipped(data, tmp_path, top):
    (file := tmp_path / "gone.csv").write_text(f"{top}\nu01\nu02\n")
    assert content(update(data, remove=file).data) == content(update(data, remove={"user": ["u01", "u02"]}).data)


def test_links_are_removed_by_their_ends(data):
    _, user, _, _, film = link = next(row for row in edge_rows(data) if row[2] == "rates")
    as_edges = pd.DataFrame({"source": [user], "relation": "rates", "target": film})
    for remove in (pd.DataFrame({"user": [user], "film": film}), rating(user=user, film=film), as_edges):
        result = update(data, remove=remove)
        assert set(edge_rows(data)) - set(edge_rows(result.data)) == {link} and result.changes.removed_nodes == 0


def test_a_removal_that_matches_nothing_says_so(data):
    result = update(data, remove=[{"film": [1]}, rating()])
    assert content(result.data) == content(data)
    assert "Did you mean '01'" in result.changes.warnings[0] and "found no link" in result.changes.warnings[1]
    with pytest.raises(InputError, match="no table of the run"):  # and not the removal of the film
        update(data, remove=pd.DataFrame({"usr": ["u00"], "film": ["01"]}))
    with pytest.raises(InputError, match="every node of the type 'genre'"):
        update(data, remove={"genre": list("abc")})
