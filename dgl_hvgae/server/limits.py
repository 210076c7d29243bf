"""The most that one request may ask for. docs/serving.md states these."""

BODY_BYTES = 4 << 20
NAME_LENGTH = 2000  # characters of an id, or of the name of a relation, a type or an attribute
TEXT_LENGTH = 100_000  # characters of an attribute's value
TOP_K = 1000
QUERIES = 1000  # sources, targets, or ids of /similar
PAIRS = 10_000
FILTER = 100_000  # entries of among, and of exclude
LIKE = 1000
ATTRIBUTES = 10_000
VIA = 100
PATHS = 50
ROWS = 100_000
DEAR_ROWS = 1000  # with why, via, intervals or include_known
WAITING = 1000  # quick requests that wait for their turn
SLOW_WAITING = 64  # and as many again for a second graph
REBUILD_WAIT_SECONDS = 30
KEPT_BYTES = 1 << 30  # the growth past which no more graphs with hidden links are kept
