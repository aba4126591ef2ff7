"""Whatever solves a model many times."""
