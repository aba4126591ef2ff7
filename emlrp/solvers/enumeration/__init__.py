"""The two enumerations, and the compiled tree walk that they share with repair."""
