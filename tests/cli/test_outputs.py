"""What commands write: never over an input, and readable on Windows."""

import codecs
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import dgl_hvgae as hv
from dgl_hvgae.inputs import protecting_inputs, record_input, record_output
from dgl_hvgae.storage.tables import write_table
from hvgae_cli.main import hvgae as hvgae_group
from tests.graphs import planted
from tests.tables import edge_rows, write_csv

QUICK = "--model gae --epochs 1"


@pytest.fixture
def shop(hvgae, planted_run):
    Path("shop").mkdir()
    write_csv(Path("shop/edges.csv"), edge_rows(planted()))
    Path("shop/graph.yaml").write_text("edges:\n  - table: edges.csv\n")
    Path("pairs.csv").write_text("source,target\n")
    Path("settings.yaml").write_text("model: gae\n")
    shutil.copytree(planted_run, "run")
    hv.save_dataset(planted(), "dataset")


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize("naming", ["same", "symlink", "hard link"])
@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("predict run --data shop", "shop/edges.csv"),
        ("predict run --relation likes --pairs pairs.csv", "pairs.csv"),
        ("embed run --data shop", "shop/edges.csv"),
        ("embed run --data dataset", "dataset/nodes.parquet"),
        (f"tune shop --force {QUICK}", "shop/graph.yaml"),
        (f"tune shop --force {QUICK}", "shop/edges.csv"),
        ("tune shop --force --config settings.yaml", "settings.yaml"),
    ],
)
def test_an_input_is_not_replaced_under_any_name(hvgae, shop, line, read, naming):
    output = Path(read if naming == "same" else f"other{Path(read).suffix}")
    if naming != "same":
        (output.symlink_to if naming == "symlink" else output.hardlink_to)(read)
    before = contents()
    message = hvgae(f"{line} -o {output}", fails=True).stderr
    assert "is also an input" in message or "is part of a dataset" in message
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "link", "read"),
    [
        ("init shop --force -o link.yaml", "link.yaml", "shop/edges.csv"),
        ("report run -o link.html", "link.html", "run/model.json"),
        ("figure shop -o link.png", "link.png", "shop/edges.csv"),
        ("preprocess dataset --force -o link", "link", "dataset"),
        (f"train run --force {QUICK} -o link", "link", "run"),
    ],
)
def test_a_link_to_an_input_is_no_output(hvgae, shop, line, link, read):
    Path(link).symlink_to(read)
    before = contents()
    message = hvgae(line, fails=True).stderr
    assert "is also an input" in message or "is part of a run" in message
    assert contents() == before


def test_a_source_table_inside_the_run_outlasts_force(hvgae, shop):
    table = Path(shutil.copy("shop/edges.csv", "run"))
    hvgae(f"train {table} -o run --force {QUICK}")
    assert table.read_bytes() == Path("shop/edges.csv").read_bytes() and hv.load_model("run").config.model == "gae"


def test_a_program_may_replace_what_an_earlier_call_read(hvgae, shop):
    hv.load_model("run").save("run", force=True)
    hv.save_dataset(hv.load_dataset("dataset"), "dataset", force=True)
    hv.load_dataset("shop")
    write_table(hv.load_model("run").predict_blocks("likes"), "shop/edges.csv")
    assert "probability" in pd.read_csv("shop/edges.csv")


def test_a_file_that_takes_the_id_of_a_deleted_input_may_be_written(tmp_path):
    (tmp_path / "read").touch()
    with protecting_inputs():
        record_input(tmp_path / "read")
        record_output((tmp_path / "read").rename(tmp_path / "written"))
        with pytest.raises(hv.HvgaeError, match="also an input"):
            record_input(tmp_path / "written")


@pytest.mark.parametrize("line", ["predict", "embed", "report", "figure", "tune"])
def test_an_output_that_cannot_be_written_is_refused_first(hvgae, line):
    Path("file").touch()
    suffix = {"report": "html", "figure": "png", "tune": "yaml"}.get(line, "csv")
    assert "Cannot write file/" in hvgae(f"{line} missing -o file/out.{suffix}", fails=True).stderr


@pytest.fixture(scope="module")
def foreign_run(tmp_path_factory):
    links = [(f"Zoë {user}", f"東京 {(user + step) % 30}") for user in range(30) for step in range(6)]
    path = tmp_path_factory.mktemp("foreign") / "run"
    hv.fit(pd.DataFrame(links, columns=["source", "target"]).assign(relation="見る"), "gae", epochs=1).save(path)
    return path


@pytest.mark.parametrize("code_page", ["cp1252", "cp437", "ascii"])
def test_output_is_whole_under_a_windows_code_page(foreign_run, code_page):
    lines = {"見る": ["eval", "--no-baselines"], "東京 9": ["explain", "Zoë 1", "東京 9"]}
    for wanted, (name, *options) in lines.items():
        runner = CliRunner(charset=code_page)
        result = runner.invoke(hvgae_group, [name, str(foreign_run), *options], catch_exceptions=False)
        assert result.exit_code == 0 and wanted in result.stdout_bytes.decode()


def test_a_table_with_a_byte_order_mark_reads_back_as_pairs(hvgae, foreign_run):
    hvgae(f"predict {foreign_run} --top-k 2 --why -o top.csv")
    hvgae(f"predict {foreign_run} --pairs top.csv -o again.csv")
    assert Path("top.csv").read_bytes().startswith(codecs.BOM_UTF8)
    top, again = (pd.read_csv(name)[["source", "target"]] for name in ("top.csv", "again.csv"))
    assert len(top) == 120 and top.equals(again)
