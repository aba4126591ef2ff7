"""The program of a case with several days: routes with a day for each stop, and daily stock."""
