"""Columns of a node table as features, with JSON state that encodes a newer table in the same way."""
