"""From files, Python objects and built-in sources to a Dataset."""
