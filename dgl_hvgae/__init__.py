"""Find the missing links in graphs with many kinds of node."""
