"""Typed nodes and links, their split, and negatives. Only `heterograph` needs torch or DGL."""
