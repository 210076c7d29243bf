"""Sources that already are a graph: other libraries' files and objects."""
