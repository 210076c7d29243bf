"""The few rows that an update adds or removes, read as the tables of the run were."""
