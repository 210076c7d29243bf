"""MovieLens (ml-latest-small): ratings with their times, genres and tags."""

from dataclasses import replace

import numpy as np

from dgl_hvgae.datasets.assemble import from_ids, read_columns
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

RATES = Relation("user", "rates", "movie")
HAS_GENRE = Relation("movie", "has_genre", "genre")
HAS_TAG = Relation("movie", "has_tag", "tag")
LEAST_LIKED = 3  # lower ratings are known negatives
NO_GENRE = "(no genres listed)"
USER, MOVIE = {"type": "user", "column": "userId"}, {"type": "movie", "column": "movieId"}
# The graph.yaml that says the same as `load`, by which an update reads more rows of these files.
DESCRIPTION = {
    "nodes": {
        "movie": {
            "table": "movies.csv",
            "id": "movieId",
            "name": "title",
            "missing": [NO_GENRE],
            "links": [{"relation": HAS_GENRE.name, "column": "genres", "type": "genre", "separator": "|"}],
        }
    },
    "edges": [
        {
            "table": "ratings.csv",
            "relation": RATES.name,
            "source": USER,
            "target": MOVIE,
            "weight": "rating",
            "time": "timestamp",
            "positive": {"column": "rating", "min": str(LEAST_LIKED)},
        },
        {
            "table": "tags.csv",
            "relation": HAS_TAG.name,
            "source": MOVIE,
            "target": {"type": "tag", "column": "tag"},
            "time": "timestamp",
        },
    ],
}


def load() -> Dataset:
    folder = fetch("movielens")
    user, rated, rating, rated_at = np.loadtxt(folder / "ratings.csv", delimiter=",", skiprows=1).T
    movie_ids, titles, genres = read_columns(folder / "movies.csv", "movieId", "title", "genres")
    movies = [int(movie) for movie in movie_ids]
    listed = [
        (movie, genre)
        for movie, cell in zip(movies, genres, strict=True)
        if cell != NO_GENRE
        for genre in cell.split("|")
    ]
    with_genre, genre = zip(*listed, strict=True)
    tagged, tag, tagged_at = read_columns(folder / "tags.csv", "movieId", "tag", "timestamp")
    data = from_ids(
        {
            RATES: (user.astype(int), rated.astype(int)),
            HAS_GENRE: (with_genre, genre),
            HAS_TAG: (np.array(tagged, int), tag),
        },
        names={"movie": dict(zip(movies, titles, strict=True))},
        options={
            RATES: {"weight": rating, "time": rated_at, "negative": rating < LEAST_LIKED},
            HAS_TAG: {"time": np.array(tagged_at, float)},
        },
    )
    return replace(data, reading={"description": DESCRIPTION})
