"""The search for a case with several days."""
