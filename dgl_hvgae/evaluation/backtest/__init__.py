"""A forecast judged on the last windows of its data, each by a model that was fitted before it."""
