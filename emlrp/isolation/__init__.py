"""Calls functions in a child process that can always be stopped, and never outlives its parent.

The child is a fresh interpreter, not a `multiprocessing` one, so it needs no `__main__` guard and
starts from notebooks, threads and daemonic workers alike. Whatever it prints goes to a log.
"""

from emlrp.isolation.child import Child, Spares
from emlrp.isolation.inside import CAN_FORK, forked, scratch, tell
from emlrp.isolation.link import Crashed

__all__ = ["CAN_FORK", "Child", "Crashed", "Spares", "forked", "scratch", "tell"]
