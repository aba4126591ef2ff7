"""A day on which things happen: a plan is followed up to each replan, and then its successor."""
