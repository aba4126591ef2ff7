"""A model is a case, an objective and the user's constraints. It can yield a 0-1 program."""

from emlrp.model.model import Model

__all__ = ["Model"]
