"""Which nodes of one type are alike. It reads the graph alone, so every kind of run gives the same answer."""
