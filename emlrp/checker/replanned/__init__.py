"""Checking a replanned plan: each earlier plan is followed up to the replan that replaced it."""
