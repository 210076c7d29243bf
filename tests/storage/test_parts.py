from pathlib import Path

import pandas as pd
import pytest

from dgl_hvgae.errors import StorageError
from dgl_hvgae.storage.parts import LISTING, write_parts


def contents(folder):
    return [file.read_bytes() for file in sorted(folder.glob("part-*"))]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    def failing():
        yield b"half"
        raise KeyboardInterrupt

    folder = tmp_path / "lists"
    write_parts([b"a", b"b", b"c"], folder)
    with pytest.raises(KeyboardInterrupt):
        write_parts(failing(), folder)
    assert contents(folder) == [b"a", b"b", b"c"]
    write_parts([b"d"], folder)
    assert contents(folder) == [b"d"] and list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("name", ["notes.txt", "part-000001.parquet"])
@pytest.mark.parametrize("was_ours", [False, True])
def test_other_files_are_never_lost(tmp_path, name, was_ours):
    folder = tmp_path / "lists"
    folder.mkdir()
    if was_ours:
        write_parts([b"a"], folder)
    (folder / name).write_text("mine")
    with pytest.raises(StorageError, match=f"holds {name}"):
        write_parts([b"b"], folder)
    with pytest.raises(StorageError, match="is a file"):
        write_parts([b"b"], folder / name)
    assert (folder / name).read_text() == "mine" and (folder / LISTING).exists() == was_ours


@pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")
def test_the_parts_of_predict_are_its_rows_in_order(hvgae, planted_model, planted_run, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setattr("dgl_hvgae.api.sharing.PART_ROWS", 50)
    relation = planted_model.targets[0]
    line = f"predict {planted_run} --relation {relation} --reverse --top-k 3"
    hvgae(f"{line} -o lists")
    assert len(contents(Path("lists"))) > 1
    pd.testing.assert_frame_equal(pd.read_parquet("lists"), planted_model.predict(relation, 3, reverse=True))
    assert "also an input" in hvgae(f"{line} --exclude lists -o lists", fails=True).output
    assert "-o FOLDER" in hvgae(f"{line} -o lists.csv", fails=True).output
