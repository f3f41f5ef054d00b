"""One engine and many small passes, over an oracle that it is handed."""

from reprobisect.minimizer.minimize import Smaller, minimize
from reprobisect.minimizer.size import tokens

__all__ = ["Smaller", "minimize", "tokens"]
