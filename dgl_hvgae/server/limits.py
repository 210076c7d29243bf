"""The most that one request may ask for. docs/serving.md states them."""

BODY_BYTES = 4 << 20
TOP_K = 1000
SOURCES = 1000  # or targets, or the ids of /similar
PAIRS = 10_000
FILTER_IDS = 100_000  # in among, and in exclude
LIKE_IDS = 1000
ROWS = 100_000
DEAR_ROWS = 1000  # with why, via or intervals
PATHS = 50
TEXT_LENGTH = 10_000  # of an id, a name or an attribute
