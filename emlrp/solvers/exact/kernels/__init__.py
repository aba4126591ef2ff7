"""Compiled parts of `exact`. Sites are 0..n-1, and place n is the route's own depot."""
