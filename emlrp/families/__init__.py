"""The models beside location-routing: coverage, stock layout and two echelons."""
