"""One engine and many small passes, over an oracle that it is handed."""

from reprobisect.minimizer.minimize import Smaller, minimize

__all__ = ["Smaller", "minimize"]
