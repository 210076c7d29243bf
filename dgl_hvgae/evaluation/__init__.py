"""Figures for a scorer on held-out links."""
