"""An instance, an objective and the user's constraints; on demand, a 0-1 program."""

from emlrp.model.model import Model

__all__ = ["Model"]
