"""Checks a plan for several days, and keeps its books day by day."""
