import pandas as pd
import pytest

from dgl_hvgae.api.labels import read_labels
from dgl_hvgae.errors import HvgaeWarning, InputError
from tests.graphs import dataset, planted

CLEAN = "type,id,label\nuser,user2,b\nuser,user0,a\nitem,item5,x\nuser,user1,b\n"
EXPECTED = {"user": {0: "a", 1: "b", 2: "b"}, "item": {5: "x"}}


def plain(labels):
    return {
        name: {row: found.names[at] for row, at in zip(found.rows, found.classes, strict=True)}
        for name, found in labels.items()
    }


def read(tmp_path, text, data=None):
    (tmp_path / "labels.csv").write_text(text, "utf-8")
    return read_labels(data or planted(), tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Our classes\n\n" + CLEAN.replace(",", ";").replace("type;id;label", "Type;ID;Label").replace("user;", "User;"),
        CLEAN + "\nuser,user0, a \nuser,user3,\nuser,stranger,\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    labels = read(tmp_path, text)
    assert plain(labels) == EXPECTED
    assert list(labels["user"].rows) == [0, 1, 2] and labels["user"].names == ("a", "b")


def test_a_frame_with_numbers_and_no_type():
    data = dataset({"paper": 3}, {("paper", "cites", "paper"): ([0], [1])})
    frame = pd.DataFrame({"id": ["paper2", "paper0", "paper1"], "label": [1, 0, None]})
    assert plain(read_labels(data, frame)) == {"paper": {0: "0", 2: "1"}}


def test_a_marker_for_missing_values_is_no_class(tmp_path):
    with pytest.warns(HvgaeWarning, match="'NA' as no label, in 1 row"):
        assert plain(read(tmp_path, CLEAN + "user,user3,NA\n")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "usr,user3,a\n", "line 6: Unknown node type 'usr'. Did you mean 'user'"),
        (CLEAN + "user,user999,a\n", "line 6: there is no user with the id 'user999'"),
        (CLEAN + "user,,a\n", "line 6: 'id' is blank"),
        (CLEAN + "user,user0,b\n", "line 6: 'user0' is labelled 'b' here, and 'a' at line 3"),
        (CLEAN + "user,user3,B\n", "line 6: 'B' and 'b' differ only in letter case"),
        ("id,label\nuser0,a\n", "Unknown column 'type'"),
        ("type,id,label\nuser,user0,\n", "'label' is empty"),
    ],
)
def test_faults_are_named_by_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_other_objects_are_refused():
    with pytest.raises(InputError, match="a file or a DataFrame"):
        read_labels(planted(), [1, 2])
