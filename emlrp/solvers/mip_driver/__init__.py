"""Solves a model with any method for programs, by a sequence of programs and relaxations."""
