"""What a caller can choose in an evaluation. Cheap to import."""

NEGATIVE_KINDS = ("degree", "typed", "hard", "known", "any")
MOST_RANKED_SOURCES = 2000  # of one relation, unless the caller asks for more
DEFAULT_WINDOWS, MOST_WINDOWS = 3, 60  # of a backtest
