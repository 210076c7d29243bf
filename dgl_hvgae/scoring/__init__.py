"""From a model's scores to ranked links and probabilities."""
