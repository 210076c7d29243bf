"""Drafts a graph.yaml from a folder of tables, for `hvgae init`."""
