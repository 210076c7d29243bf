"""The built-in datasets. Listing them imports nothing heavy."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from dgl_hvgae.config import check_choice

if TYPE_CHECKING:
    from dgl_hvgae.graph.dataset import Dataset


@dataclass(frozen=True)
class DatasetEntry:
    """`load(*arguments)` returns an unsplit dataset. `load` is the function or its path, "package.module:name"."""

    summary: str
    load: Any
    arguments: tuple[Any, ...] = ()


def _entry(summary: str, loader: str, *arguments: Any) -> DatasetEntry:
    return DatasetEntry(summary, f"{__name__}.{loader}", arguments)


BUILTIN: dict[str, DatasetEntry] = {
    "example": _entry("generated recipes, ingredients and methods; needs no download", "example:load"),
    "imdb": _entry("movies with plot keywords, their directors and actors", "imdb:load"),
    "cora": _entry("citations among papers, with words", "planetoid:load", "cora"),
    "citeseer": _entry("citations among papers, with words", "planetoid:load", "citeseer"),
    "pubmed": _entry("citations among papers, with words", "planetoid:load", "pubmed"),
    "pubmed-featureless": _entry("pubmed's citations alone", "planetoid:load_graph", "pubmed"),
    "movielens": _entry("ratings with times, genres and tags", "movielens:load"),
    "lastfm": _entry("play counts, friendships and tags", "lastfm:load"),
    "lastfm-magnn": _entry("lastfm with MAGNN's split of the plays", "lastfm:load_with_split"),
    "hetionet": _entry("compounds, genes and diseases", "hetionet:load"),
    "dblp": _entry("papers, authors, terms and venues", "dblp:load"),
    "dblp-pruned": _entry("nine venues of dblp", "pruned:load_dblp"),
    "aminer": _entry("HetSANN's papers and authors, with features", "aminer:load"),
    "aminer-pruned": _entry("a seeded sample of aminer", "pruned:load_aminer"),
    "aminer-hetgnn": _entry("HetGNN's papers, authors and venues, with years", "aminer:load_hetgnn"),
    "aminer-hetgnn-pruned": _entry("a seeded sample of aminer-hetgnn", "pruned:load_aminer_hetgnn"),
    "decagon": _entry("side effects of drug pairs, and proteins", "decagon:load"),
    "wn18rr": _entry("WordNet's triples, officially split", "knowledge_graphs:load_archive", "wn18rr", "WN18RR.tar.gz"),
    "fb15k-237": _entry(
        "Freebase's triples, officially split", "knowledge_graphs:load_archive", "fb15k-237", "FB15k-237.tar.gz"
    ),
    "codex-s": _entry("Wikidata's triples, officially split", "knowledge_graphs:load_folder", "codex-s"),
    "gowalla": _entry("check-ins at places, in LightGCN's split", "gowalla:load"),
}


def load_builtin(name: str) -> "Dataset":
    """A built-in dataset, unsplit. Its files are downloaded on first use."""
    check_choice("dataset", name, list(BUILTIN))
    entry = BUILTIN[name]
    load = resolve_name(entry.load) if isinstance(entry.load, str) else entry.load
    return replace(load(*entry.arguments), name=name)
