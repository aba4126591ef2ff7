"""Checking a replanned plan for several days."""
