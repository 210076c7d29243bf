"""Manifests of the built-in datasets, and the example graph."""
