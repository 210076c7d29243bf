"""`init` on the tables that shops, sites and graph databases export."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from dgl_hvgae.readers import read_source

ROWS = 600
rng = np.random.default_rng(0)
BASKET = np.arange(ROWS) // 4
USER, ITEM = rng.integers(1, 41, ROWS // 4)[BASKET], rng.integers(1, 61, ROWS)
DAY = (pd.Timestamp("2024-01-13") + pd.to_timedelta(BASKET, "D")).strftime("%Y-%m-%d")
STARS, AMOUNT = rng.integers(1, 6, ROWS), rng.geometric(0.5, ROWS)
SECONDS = 1_700_000_000 + 1000 * np.arange(ROWS)


def codes(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


@pytest.fixture
def init(hvgae, tmp_path):
    """Writes columns as files, runs `init`, and returns the draft and what was printed."""

    def run(files, options="", header=True, sep=",", fails=False):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name, columns in files.items():
            pd.DataFrame(columns).to_csv(tmp_path / "in" / name, index=False, header=header, sep=sep)
        printed = hvgae(f"init in --force {options}", fails=fails).output
        draft = Path("in/graph.yaml")
        return yaml.safe_load(draft.read_text("utf-8")) if draft.exists() else None, printed

    return run


def ends(entry):
    return tuple(entry[end][key] for end in ("source", "target") for key in ("type", "column"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("header", "types"),
    [
        ("InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country", ("customer", "product")),
        ("order_id,sku,title,qty,created_at,price,buyer_id,store_id", ("buyer", "product")),
        ("Receipt,Item,Item Name,Units,Sold,Price,Member Number,Branch", ("member", "item")),
        ("Rechnungsnr,Artikelnummer,Bezeichnung,Menge,Datum,Preis,Kundennr,Land", ("kunden", "artikel")),
        ("visit_id,drug_id,drug,count,date,cost,patient_id,ward_id", ("patient", "drug")),
    ],
)
def test_sales_go_from_who_bought_to_what_in_any_order_of_columns(init, header, types, seed):
    names = header.split(",")
    customers = pd.Series(USER, dtype="Int64").mask(BASKET % 10 == 0)
    amounts = np.where(np.arange(ROWS) % 50 == 7, -1, AMOUNT)
    cells = [BASKET + 500, codes("P", ITEM), codes("Red mug ", ITEM), amounts, DAY, ITEM * 1.25, customers, USER % 3]
    columns = {names[at]: cells[at] for at in np.random.default_rng(seed).permutation(len(names))}
    draft, printed = init({"sales.csv": columns})
    (entry,) = draft["edges"]
    assert ends(entry) == (types[0], names[6], types[1], names[1])
    assert (entry["target"]["name"], entry["weight"], entry["time"]) == tuple(names[2:5])
    assert entry["skip_blank"] == [names[6]]
    assert "blank in 60 rows" in printed and "a return takes back" in printed


def test_a_row_number_makes_no_nodes_and_null_is_no_customer(init):
    customers = np.where(USER == 1, "NULL", USER.astype(str))
    draft, _ = init({"log.csv": {"id": range(ROWS), "store_id": USER % 3, "item_id": ITEM, "user_id": customers}})
    assert "nodes" not in draft and ends(draft["edges"][0]) == ("user", "user_id", "item", "item_id")
    assert "NULL" not in read_source("in").nodes["user"].ids.to_pylist()


def test_order_lines_reach_the_customer_and_the_date_through_their_order(init):
    orders = {"order_id": BASKET[::4], "customer_id": USER[::4], "clerk": USER[::4] % 5, "placed": DAY[::4]}
    files = {"orders.csv": orders, "lines.csv": {"order_id": BASKET, "product_id": ITEM}}
    assert "nodes" not in init(files)[0]
    links = read_source("in").links["customer", "lines", "product"]
    first = pd.Series(pd.to_datetime(DAY)).groupby([USER, ITEM]).min()
    assert sorted(links.time) == sorted(day.timestamp() for day in first)
    init(files, "--source clerk --target product_id")
    assert read_source("in").default_targets == (("clerk", "lines", "product"),)


def test_the_columns_can_be_named_outright(init):
    files = {"sales.csv": {"basket": BASKET, "item": ITEM, "user": USER}}
    assert ends(init(files, "--source Item --target basket")[0]["edges"][0]) == ("item", "item", "basket", "basket")
    assert ends(init(files, "--target user")[0]["edges"][0]) == ("item", "item", "user", "user")
    assert "Did you mean 'user'" in init(files, "--source usr", fails=True)[1]
    assert "two different columns" in init(files, "--source user --target user", fails=True)[1]
    assert ends(init(files, "--source 3 --target 2", header=False)[0]["edges"][0])[1::2] == ("weight", "item")


@pytest.mark.parametrize(
    ("name", "cells", "rule", "is_weight"),
    [
        ("rating", STARS, {"min": 4}, True),
        ("Stars", STARS - rng.integers(2, size=ROWS) / 2, {"min": 3}, True),
        ("review_score", STARS * 2 - BASKET % 2, {"min": 6}, True),
        ("rating", STARS.clip(3), {"min": 4}, True),
        ("Book-Rating", STARS * 2 * (BASKET % 2), {"min": 6, "unrated": [0]}, False),
        ("rating", np.where(BASKET % 9, STARS, -1), {"min": 4, "unrated": [-1]}, False),
        ("rating", np.where(BASKET % 9, STARS, np.nan), {"min": 4}, False),
        ("rating", rng.uniform(-10, 10, ROWS).round(2), {"min": 0}, False),
        ("clicked", STARS % 2, {"in": ["1"]}, False),
        ("label", STARS > 2, {"in": ["true"]}, False),
        ("action", np.where(STARS > 2, "Like", "Dislike"), {"in": ["like"]}, False),
        ("is_mobile", STARS % 2, None, False),
        ("score", rng.uniform(0.1, 1, ROWS).round(2), None, True),
        ("avg_rating", ITEM % 5 + 0.5, None, False),
        ("watch_time", STARS * 100, None, False),
    ],
)
def test_ratings_and_labels_get_a_rule(init, name, cells, rule, is_weight):
    draft, printed = init({"seen.csv": {"user": USER, "item": ITEM, name: cells}})
    (entry,) = draft["edges"]
    assert entry.get("positive") == (rule and {"column": name, **rule})
    assert ("weight" in entry, "known negative" in printed) == (is_weight, rule is not None)
    assert entry["relation"] == "seen" and "time" not in entry


@pytest.mark.parametrize(("name", "cells"), [("rating", STARS), ("quantity", np.arange(ROWS)), ("date", DAY)])
def test_a_stray_cell_is_named_and_does_not_cost_its_column(init, name, cells):
    _, printed = init({"r.csv": {"user": USER, "item": ITEM, name: [*cells[1:], "five"]}}, fails=True)
    assert "does not load yet" in printed and "line 601: 'five'" in printed


def test_a_relation_without_weights_or_times_keeps_its_rows_beside_one_that_has_them(init):
    is_dated = BASKET % 10 > 0
    columns = {"head": codes("u", USER), "relation": np.where(is_dated, "r", "s"), "tail": codes("i", range(ROWS))}
    init({"kg.csv": columns | {"count": np.where(is_dated, AMOUNT, np.nan), "date": np.where(is_dated, DAY, "")}})
    dated, plain = read_source("in").links.values()
    assert (len(dated), len(plain), dated.weight.sum()) == (540, 60, AMOUNT[is_dated].sum())
    assert dated.time is not None and plain.time is None


@pytest.mark.parametrize(
    ("name", "cells", "columns"),
    [
        ("u.data", [USER, ITEM, STARS, SECONDS], "user item rating time"),
        ("x.tsv", [codes("u", USER), codes("i", ITEM), AMOUNT], "user item weight"),
        ("x.tsv", [DAY, codes("u", USER), codes("i", ITEM), STARS % 2], "time user item label"),
        ("user_artists.dat", [USER, ITEM, AMOUNT * 7], "user artist weight"),
        ("x.txt", [USER[USER != ITEM], ITEM[USER != ITEM]], "source target"),
        ("x.txt", [codes("n", USER), codes("r", STARS), codes("n", ITEM)], "head relation tail"),
    ],
)
def test_a_file_without_a_header_gets_names_and_keeps_its_first_row(init, name, cells, columns):
    draft, printed = init({name: dict(enumerate(cells))}, header=False, sep="\t")
    assert draft["edges"][0]["columns"] == columns.split() and "no header" in printed


def test_files_of_one_table_are_joined_and_a_log_has_a_relation_for_each_event(init):
    log = pd.DataFrame({"ts": SECONDS, "visitorid": USER, "event": np.where(STARS > 2, "view", "buy"), "itemid": ITEM})
    draft, _ = init({"log_2023.csv": log[:300], "log_2024.csv": log[300:]})
    assert [entry["table"] for entry in draft["edges"]] == ["log_*.csv"]
    links = read_source("in").links
    assert {relation: len(pairs.rows()) for relation, pairs in links.items()} == {
        ("visitor", "buy", "item"): np.sum(STARS <= 2),
        ("visitor", "view", "item"): np.sum(STARS > 2),
    }


def test_parts_and_json_lines_are_drafted(init, tmp_path):
    (tmp_path / "in/plays").mkdir(parents=True)
    for at in range(2):
        pd.DataFrame({"user": USER, "song": ITEM})[at::2].to_parquet(tmp_path / f"in/plays/part-{at}.parquet")
    friends = pd.DataFrame({"user": USER, "friend": USER[::-1]})
    friends.to_json(tmp_path / "in/knows.jsonl", orient="records", lines=True)
    init({})
    assert list(read_source("in").links) == [("user", "knows", "user"), ("user", "plays", "song")]


@pytest.mark.parametrize("spaces", [("(Person)", "(Film)"), ("", "")])
def test_neo4j_import_files(init, spaces):
    prefix = "" if spaces[0] else "f"
    people = {f"personId:ID{spaces[0]}": range(41), "name": codes("Ann ", range(41)), ":LABEL": "Person"}
    films = {f":ID{spaces[1]}": codes(prefix, range(61)), "year:int": range(61), ":LABEL": "Film"}
    roles = {
        f":START_ID{spaces[0]}": USER,
        f":END_ID{spaces[1]}": codes(prefix, ITEM),
        ":TYPE": np.where(STARS > 2, "ACTED_IN", "DIRECTED"),
    }
    init({"people.csv": people, "films.csv": films, "roles.csv": roles})
    data = read_source("in")
    assert list(data.links) == [("Person", "ACTED_IN", "Film"), ("Person", "DIRECTED", "Film")]
    assert data.nodes["Person"].names[0].as_py() == "Ann 0" and data.nodes["Film"].features.shape == (61, 1)


def test_recbole_atomic_files(init, write):
    files = {
        "ml.inter": {"user_id:token": USER, "item_id:token": ITEM, "rating:float": STARS, "timestamp:float": SECONDS},
        "ml.user": {"user_id:token": range(41), "zip:token": np.arange(41) % 4 + 1000},
        "ml.link": {"item_id:token": range(61), "entity_id:token": codes("m.", range(61))},
        "ml.kg": {
            "head_id:token": codes("m.", ITEM),
            "relation_id:token": codes("r", STARS % 2),
            "tail_id:token": codes("m.", USER),
        },
    }
    draft, _ = init(files, sep="\t")
    data = read_source("in")
    assert list(map(str, data.links)) == [
        "entity:r0:entity",
        "entity:r1:entity",
        "item:link:entity",
        "user:interactions:item",
    ]
    assert draft["nodes"]["user"]["attributes"] == {"zip:token": "category"}
    write("in/bare.yaml", yaml.safe_dump(draft).replace(":token", "").replace(":float", ""))
    for again in (data, read_source("in/bare.yaml")):
        links = again.links["user", "interactions", "item"]
        assert len(links.rows()) == ROWS and links.negatives is not None and links.time is not None


def test_kgx_files(init):
    ids = [*codes("CHEBI:", range(41)), *codes("HGNC:", range(61))]
    categories = ["biolink:NamedThing|biolink:Drug"] * 41 + ["biolink:NamedThing|biolink:Gene"] * 61
    edges = {
        "id": codes("urn:", range(ROWS)),
        "subject": codes("CHEBI:", USER),
        "predicate": "biolink:affects",
        "object": codes("HGNC:", ITEM),
        "relation": "RO:1",
        "negated": np.where(USER[0] == USER, "True", ""),
    }
    init({"kg_nodes.tsv": {"id": ids, "category": categories, "name": ids}, "kg_edges.tsv": edges}, sep="\t")
    ((relation, links),) = read_source("in").links.items()
    assert relation == ("biolink:Drug", "biolink:affects", "biolink:Gene")
    assert len(links.negatives) == len(set(ITEM[USER[0] == USER]))


def test_attributes_that_were_computed_from_the_links_are_left_out(init):
    films = {
        "item_id": range(61),
        "year": np.arange(61) % 7,
        "seen": np.bincount(ITEM),
        "avg_rating": np.arange(61) / 20,
    }
    draft, printed = init({"items.csv": films, "r.csv": {"user": USER, "item_id": ITEM, "rating": STARS}})
    assert draft["nodes"]["item"]["attributes"] == {"year": "number"}
    assert "would give those away: 'seen', 'avg_rating'" in printed


def test_a_drugs_target_is_a_type_of_node(init):
    draft, _ = init({"binds.csv": {"drug": codes("D", USER), "target": codes("P", ITEM), "label": STARS % 2}})
    assert ends(draft["edges"][0]) == ("drug", "drug", "target", "target")


def test_an_age_rating_is_no_verdict(init):
    draft, _ = init({"views.csv": {"user_id": USER, "item_id": ITEM, "age_rating": STARS * 3}})
    assert "positive" not in draft["edges"][0]


def test_numbered_layers_stay_apart(init):
    draft, _ = init({f"layer{at}.csv": {"source": USER, "target": ITEM + at} for at in (1, 2)})
    assert [entry["relation"] for entry in draft["edges"]] == ["layer_1", "layer_2"]


def test_preprocess_counts_the_known_negatives_of_a_draft(init, hvgae):
    init({"ratings.csv": {"user_id": USER, "item_id": np.arange(ROWS), "rating": STARS}})
    header, row = hvgae("preprocess in -o data").stdout.split("\n\n")[1].splitlines()
    assert header.endswith("known negatives") and row.split()[-1] == str(np.count_nonzero(STARS < 4))
