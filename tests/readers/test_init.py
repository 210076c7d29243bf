import pytest
import xlsxwriter
import yaml

from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers import read_source
from tests.tables import REAL_DATA

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the public data sets are not here")


def drafted(hvgae, folder="shop"):
    hvgae("init", folder, "-o", "drafts/graph.yaml")
    return read_source("drafts/graph.yaml")


def test_init_finds_nodes_keys_lists_and_edges(hvgae, write):
    write("shop/makers.csv", "id,name\n1,Acme\n2,Bolt\n3,Core\n4,Dyne\n")
    write(
        "shop/products.csv", "Price list\n\nid;name;maker_id;stock;tags\n1;Tea;1;2;a|b\n2;Jam;1;3;b\n3;Oil;NULL;1;a|b\n"
    )
    write(
        "shop/sales.csv",
        "id,userId,product_id,quantity,sold_at\n1,u,1,2,2024-01-31\n2,u,3,1,2024-02-01\n3,v,9,1,2024-02-01\n",
    )
    write("shop/follows.tsv", "from_user\tto_user\nu\tv\n")
    data = drafted(hvgae)
    assert set(data.links) == {
        ("product", "has_maker", "maker"), ("product", "has_tag", "tag"),
        ("user", "sales", "product"), ("user", "follows", "user"),
    }  # fmt: skip
    sales = data.links["user", "sales", "product"]
    assert sales.weight.tolist() == [2, 1, 1] and sales.time is not None
    assert data.nodes["product"].names.to_pylist() == ["Tea", "Jam", "Oil", None]
    assert [column["column"] for column in data.nodes["product"].encoding["columns"]] == ["stock"]


def test_init_reads_each_sheet_and_matches_text_ids_under_any_name(hvgae, tmp_path):
    (tmp_path / "shop").mkdir()
    sheets = {"People": [["email"], ["a@x"], ["b@x"]], "Mails": [["sender", "reader"], ["a@x", "b@x"], ["a@x", "a@x"]]}
    with xlsxwriter.Workbook(tmp_path / "shop/all.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    assert list(drafted(hvgae).links) == [("people", "mails", "people")]


def test_init_joins_train_and_test_files(hvgae, write):
    for part, rows in (("train", "a,x\na,y"), ("valid", "b,x"), ("test", "b,y")):
        write(f"shop/likes_{part}.csv", f"user,item\n{rows}\n")
    assert drafted(hvgae).links["user", "likes", "item"].given_part.tolist() == [0, 0, Part.VALIDATION, Part.TEST]


def test_init_keeps_an_existing_file_and_names_every_bad_table(hvgae, write):
    write("shop/a.csv", "x,y\n1,2\n1,2,3\n")
    write("shop/b.csv", "")
    mine = write("shop/graph.yaml", "name: mine\n")
    assert "--force" in hvgae("init shop", fails=True).output
    output = hvgae("init shop --force", fails=True).output
    assert "a.csv, line 3" in output and "b.csv: the file is empty" in output
    assert yaml.safe_load(mine.read_text()) == {"name": "mine"}


@needs_real_data
def test_movielens_as_it_is(hvgae):
    data = drafted(hvgae, REAL_DATA / "movielens")
    assert {name: len(nodes) for name, nodes in data.nodes.items()} == {"genre": 20, "movie": 9742, "user": 610}
    ratings = data.links["user", "ratings", "movie"]
    assert (len(ratings), len(ratings.negatives), ratings.weight.min()) == (81_763, 19_073, 3)


def test_init_keeps_a_node_table_with_a_repeated_row_and_takes_no_date_for_an_id(hvgae, write):
    write("shop/items.csv", "item_id,title\n" + "".join(f"i{at},Item {at}\n" for at in [0, *range(30)]))
    write("shop/views.csv", "date,item_id,user_id\n2024-01-31,i1,u\n2024-02-01,i2,u\n2024-02-02,i2,v\n")
    data = drafted(hvgae)
    assert len(data.nodes["item"]) == 30 and data.links["user", "views", "item"].time is not None


def test_a_described_folder_wins_over_the_built_in_of_its_name(hvgae, write):
    write("example/likes.csv", "user,item\n" + "".join(f"u{at % 3},i{at % 4}\n" for at in range(10)))
    hvgae("init example")
    assert "likes" in hvgae("preprocess example -o dataset").stdout
