"""One program in every mode and on every device, and the layer at fault."""

from reprobisect.matrix.cells import Matrix, written_for
from reprobisect.matrix.layer import find_blame

__all__ = ["Matrix", "find_blame", "written_for"]
