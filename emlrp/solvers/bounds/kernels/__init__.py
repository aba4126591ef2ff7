"""The compiled parts of the bounds."""
