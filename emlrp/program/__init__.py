"""Sparse mixed 0-1 linear programs, whatever they model."""

from emlrp.program.program import Block, Program

__all__ = ["Block", "Program"]
