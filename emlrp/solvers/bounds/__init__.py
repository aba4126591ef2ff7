"""Lower bounds on the objective and on deprivation, for cases that are too large to prove."""
