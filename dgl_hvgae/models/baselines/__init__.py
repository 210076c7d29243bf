"""Published baseline models."""
