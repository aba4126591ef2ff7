"""Checks a plan for several days."""
