"""One program in every mode and on every device, and the layer at fault."""

from reprobisect.matrix.cells import Matrix, written_for
from reprobisect.matrix.layer import name_layer

__all__ = ["Matrix", "name_layer", "written_for"]
