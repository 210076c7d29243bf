"""Plain DGL modules."""
