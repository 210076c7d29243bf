"""Propagation from the asking node: its subgraphs, its network, its training and the paths that carry a score."""
