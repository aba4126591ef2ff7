"""How a method that takes programs solves a model: which programs, in what order, proving what."""
