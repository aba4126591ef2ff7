"""Replanning the remaining days of an operation."""
