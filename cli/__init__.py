"""The hvgae command."""
