"""IMDB as MAGNN builds it, except that people's features come from the links that a model may see."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.datasets.assemble import from_ids, read_columns, text
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

DIRECTS = Relation("director", "directs", "movie")
ACTS_IN = Relation("actor", "acts_in", "movie")
GENRES = {"Action", "Comedy", "Drama"}
COLUMNS = ("movie_title", "title_year", "plot_keywords", "genres", "director_name")
ACTOR_COLUMNS = ("actor_1_name", "actor_2_name", "actor_3_name")


def load() -> Dataset:
    columns = read_columns(fetch("imdb") / "movie_metadata.csv", *COLUMNS, *ACTOR_COLUMNS)
    kept = [
        (f"{title.strip()} ({year})" if year else title.strip(), keywords, director, actors)
        for title, year, keywords, genres, director, *actors in zip(*columns, strict=True)
        if director and actors[0] and GENRES.intersection(genres.split("|"))
    ]
    titles, plots, directors, casts = (list(column) for column in zip(*kept, strict=True))
    actors, movies = zip(*((actor, row) for row, cast in enumerate(casts) for actor in cast if actor), strict=True)
    data = from_ids({DIRECTS: (directors, range(len(kept))), ACTS_IN: (actors, movies)})
    counts, words = _word_counts(plots)
    nodes = {
        "movie": Nodes(text(_distinct(titles)), text(titles), counts, {"feature_names": words}),
        "director": replace(data.nodes["director"], derived_from=DIRECTS),
        "actor": replace(data.nodes["actor"], derived_from=ACTS_IN),
    }
    return replace(data, nodes=nodes)


def _distinct(titles: list[str]) -> list[str]:
    """A movie is a row of the file, and some rows repeat a movie."""
    seen: Counter[str] = Counter()
    ids = []
    for title in titles:
        seen[title] += 1
        ids.append(title if seen[title] == 1 else f"{title} #{seen[title]}")
    return ids


def _word_counts(plots: list[str]) -> tuple[sp.csr_matrix, list[str]]:
    """What `CountVectorizer(min_df=2)` gives, without the second that importing it takes."""
    words = [re.findall(r"\w\w+", plot.lower()) for plot in plots]
    vocabulary, columns = np.unique([word for plot_words in words for word in plot_words], return_inverse=True)
    rows = np.repeat(np.arange(len(plots)), [len(plot_words) for plot_words in words])
    counts = sp.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (len(plots), len(vocabulary)))
    is_shared = np.bincount(counts.indices) >= 2
    return counts[:, is_shared], [f"plot: {word}" for word in vocabulary[is_shared]]
