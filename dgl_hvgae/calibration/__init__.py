"""From scores to probabilities and answer sets, and the checks of both."""
