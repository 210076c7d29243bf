import io
import os
import pickle
import tarfile
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.io import savemat

from dgl_hvgae.datasets import aminer, gowalla, imdb, knowledge_graphs, load_builtin, planetoid, pruned
from dgl_hvgae.datasets.download import read_manifest
from dgl_hvgae.errors import InputError, StorageError
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.split import SCORED_PARTS, split_dataset
from hvgae_datasets import make_example

# Each dataset's folder in a mirror, its nodes by type, and the links of its last relations.
SIZES = {
    "imdb": ("imdb", [4278, 2081, 5257], [4278, 12828]),
    "cora": ("planetoid", [2708], [5278]),
    "citeseer": ("planetoid", [3327], [4552]),
    "pubmed-featureless": ("planetoid", [19717], [44324]),
    "movielens": ("movielens", [610, 9742, 19, 1589], [81763, 22050, 3579]),
    "lastfm": ("lastfm", [1892, 17632, 1088], [92834, 12717, 23253]),
    "hetionet": ("hetionet", [1395, 6114, 134], [11571, 12623, 755, 390]),
    "dblp": ("dblp", [14328, 4057, 7723, 20], [19645, 85810, 14328]),
    "dblp-pruned": ("dblp", [5413, 2355, 4007, 9], [7101, 31370, 5413]),
    "aminer-hetgnn": ("aminer-hetgnn", [21044, 28645, 18], [69308, 21332, 21044]),
    "aminer-hetgnn-pruned": ("aminer-hetgnn", [8129, 3588], [10260, 10101]),
    "decagon": ("decagon", [645, 19081], [18596, 715612]),
}


def mirrored(folder):
    path = Path(os.environ.get("HVGAE_DATA_MIRROR") or "/absent") / folder
    if not path.is_dir():
        pytest.skip(f"HVGAE_DATA_MIRROR has no {folder}/")
    return path


@pytest.mark.parametrize("name", SIZES)
def test_sizes_are_the_documented_ones(name):
    folder, nodes, links = SIZES[name]
    mirrored(folder)
    data = load_builtin(name)
    assert [len(members) for members in data.nodes.values()] == nodes
    assert [len(pairs) for pairs in data.links.values()][-len(links) :] == links
    for node_type, members in data.nodes.items():
        features = data.features(node_type)
        assert len(members.ids.unique()) == len(members)
        assert features is None or (features.shape[0], features.dtype) == (len(members), np.float32)


def test_low_ratings_and_ruled_out_indications_are_known_negatives():
    mirrored("movielens"), mirrored("hetionet")
    rates = load_builtin("movielens").links["user", "rates", "movie"]
    assert (rates.weight.min(), len(rates) + len(rates.negatives)) == (3, 100_836)
    links = load_builtin("hetionet").links
    assert [len(links["compound", name, "disease"].negatives) for name in ("treats", "palliates")] == [243, 243]


def test_imdb_words_are_count_vectorizers():
    from sklearn.feature_extraction.text import CountVectorizer

    (plots,) = imdb.read_columns(mirrored("imdb") / "movie_metadata.csv", "plot_keywords")
    assert (imdb._word_counts(plots)[0] != CountVectorizer(min_df=2).fit_transform(plots)).nnz == 0


def test_a_person_known_only_through_a_held_out_link_has_no_features():
    mirrored("imdb")
    data = split_dataset(load_builtin("imdb"))
    unseen = data.training.degree("actor") == 0
    assert data.features("movie").shape[1] == 3066
    assert data.features("actor")[unseen].nnz > 0
    assert data.training.features("actor")[unseen].nnz == 0


def test_lastfm_comes_with_magnns_split():
    mirrored("lastfm")
    data = split_dataset(load_builtin("lastfm-magnn"))
    (plays,) = data.targets
    assert [len(data.held_out(plays, part)) for part in (Part.TRAIN, Part.VALIDATION, Part.TEST)] == [
        64984,
        9283,
        18567,
    ]


def side_sizes(data):
    return [sum(len(data.held_out(target, part)) for target in data.targets) for part in SCORED_PARTS]


@pytest.mark.parametrize(
    ("name", "nodes", "relations", "sides"),
    [
        ("wn18rr", [40943], 11, [86835, 3034, 3134]),
        ("fb15k-237", [14541], 237, [272115, 17535, 20466]),
        ("codex-s", [2034], 42, [32888, 1827, 1828]),
        ("gowalla", [29858, 40981], 1, [810128 - 40506, 40506, 217242]),
    ],
)
def test_benchmarks_keep_their_official_splits(name, nodes, relations, sides):
    if not all((mirrored(name) / file).is_file() for file in read_manifest(name)):
        pytest.skip(f"HVGAE_DATA_MIRROR lacks the pinned files of {name}")
    data = split_dataset(load_builtin(name))
    assert [len(members) for members in data.nodes.values()] == nodes
    assert (data.split.config.kind, len(data.targets), side_sizes(data)) == ("given", relations, sides)


TRIPLES = {"valid.txt": b"007\tnear\t7\r\n", "train.txt": b'7\tnear\t007\n"a\tis\tNA\n', "test.txt": b"NA\tis\t7\n"}


@pytest.fixture
def archived(tmp_path, monkeypatch):
    """Loads an archive of these members in place of WN18RR's. A member that is text is a link to that name."""

    def load(members):
        with tarfile.open(tmp_path / "WN18RR.tar.gz", "w:gz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        monkeypatch.setattr(knowledge_graphs, "fetch", lambda _: tmp_path)
        return load_builtin("wn18rr")

    return load


def test_an_archive_is_read_as_text_and_nothing_is_unpacked(archived, tmp_path):
    data = split_dataset(archived({"README": b"other", **TRIPLES}))
    assert sorted(data.nodes["node"].ids.to_pylist()) == ['"a', "007", "7", "NA"]
    assert side_sizes(data) == [2, 1, 1]
    assert data.links["node", "near", "node"].directed
    assert [path.name for path in tmp_path.iterdir()] == ["WN18RR.tar.gz"]


def test_an_archive_with_a_link_for_a_part_or_too_many_bytes_is_refused(archived, monkeypatch):
    with pytest.raises(StorageError, match=r"lacks test\.txt"):
        archived(TRIPLES | {"test.txt": "train.txt"})
    monkeypatch.setattr(knowledge_graphs, "MOST_UNPACKED_BYTES", 10_000)
    with pytest.raises(StorageError, match="unpacks to over 10,000 bytes"):
        archived({"padding": bytes(20_000), **TRIPLES})


def test_gowalla_takes_validation_links_from_training_alone(tmp_path, monkeypatch):
    sides = np.random.default_rng(0).integers(3, size=(30, 20))
    for part, side in (("train", 1), ("test", 2)):
        sp.save_npz(tmp_path / f"gowalla_{part}.npz", sp.csr_matrix(sides == side))
    monkeypatch.setattr(gowalla, "fetch", lambda _: tmp_path)
    data = split_dataset(load_builtin("gowalla"))
    train, validation, test = (data.held_out(gowalla.VISITS, part).matrix(sides.shape) for part in SCORED_PARTS)
    assert validation.nnz == round(0.05 * np.sum(sides == 1))
    assert np.array_equal((train + validation + 2 * test).toarray(), sides)


def test_dblp_names_follow_the_links():
    mirrored("dblp")
    data = load_builtin("dblp")
    paper = data.nodes["paper"].rows(["7601"])[0]
    venue = data.adjacency(data.relation("published_in"))[paper].indices[0]
    assert data.nodes["paper"].names[paper].as_py().startswith("Some Philosophical Problems")
    assert data.nodes["venue"].names[venue].as_py() == "AAAI"


def test_the_shipped_example_is_what_its_script_writes(tmp_path):
    make_example.write(tmp_path)
    for table in tmp_path.iterdir():
        assert table.read_text() == (files("hvgae_datasets") / "example" / table.name).read_text()
    data = load_builtin("example")
    assert [len(data.nodes[name]) for name in ("recipe", "ingredient", "method")] == [480, 152, 16]
    assert data.features("recipe").shape[0] == 480


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'cora'"):
        load_builtin("corra")


def test_planetoid_rows_go_where_the_index_says(tmp_path, monkeypatch):
    parts = {
        "graph": defaultdict(list, {0: [1, 1, 0], 1: [0, 4], 2: [], 3: [], 4: [1]}),
        "allx": sp.csr_matrix([[1.0, 0], [2, 0]]),
        "tx": sp.csr_matrix([[0, 4.0], [0, 3]]),
    }
    (tmp_path / "ind.pubmed.test.index").write_text("4\n2\n")
    monkeypatch.setattr(planetoid, "fetch", lambda *_: tmp_path)
    monkeypatch.setattr(planetoid, "_unpickle", lambda path: parts[path.suffix[1:]])
    data = load_builtin("pubmed")
    links = data.links[planetoid.CITES]
    assert data.features("paper").toarray().tolist() == [[1, 0], [2, 0], [0, 3], [0, 0], [0, 4]]
    assert (links.source.tolist(), links.target.tolist(), links.directed) == ([0, 1], [1, 4], False)


def test_a_planetoid_pickle_may_hold_only_data(tmp_path):
    (tmp_path / "file").write_bytes(pickle.dumps(Path("anywhere")))
    with pytest.raises(StorageError, match="not data"):
        planetoid._unpickle(tmp_path / "file")


@pytest.mark.parametrize("stored", [np.array, sp.csc_matrix])
def test_aminer_is_read_from_a_matlab_file_and_pruned(tmp_path, monkeypatch, stored):
    matrices = {
        "PvsA": [[1, 1], [0, 1], [1, 0]],
        "PvsP": [[0, 1, 0], [0, 1, 0], [0, 1, 0]],
        "AvsA": [[1, 2], [2, 0]],
        "PvsF": [[0.0], [1], [2]],
        "AvsF": [[0.0, 5], [1, 6]],
    }
    savemat(tmp_path / "Aminer_processed.mat", {key: stored(np.array(rows, float)) for key, rows in matrices.items()})
    monkeypatch.setattr(aminer, "fetch", lambda _: tmp_path)
    data = load_builtin("aminer")
    assert [(len(links), links.directed) for links in data.links.values()] == [(4, True), (2, True), (1, False)]
    assert data.features("author").tolist() == matrices["AvsF"]

    monkeypatch.setattr(pruned, "AMINER_SIZES", {"paper": 2, "author": 2})
    sample = load_builtin("aminer-pruned")
    papers = [int(paper) for paper in sample.nodes["paper"].ids.to_pylist()]
    assert sample.features("paper").ravel().tolist() == papers
    assert sample.adjacency(aminer.WRITTEN_BY).toarray().tolist() == [matrices["PvsA"][paper] for paper in papers]
