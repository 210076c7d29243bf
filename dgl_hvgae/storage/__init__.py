"""Dataset and run folders."""
