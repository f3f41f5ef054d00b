"""Which builds exist; installing, pairing and evicting them."""

from reprobisect.environments.build import Build
from reprobisect.environments.cache import Cache, Entry
from reprobisect.environments.catalog import PYTORCH_INDEX, Catalog, names_a_build
from reprobisect.environments.errors import InstallFailed, Unavailable
from reprobisect.environments.gpu import Gpu, find_gpu
from reprobisect.environments.inspection import active_environment, find_interpreter, inspect_environment
from reprobisect.environments.manager import Environments, Needs
from reprobisect.environments.offline import CachedEnvironments
from reprobisect.environments.pairing import distributions_for
from reprobisect.environments.pythons import Pythons

__all__ = [
    "PYTORCH_INDEX",
    "Build",
    "Cache",
    "CachedEnvironments",
    "Catalog",
    "Entry",
    "Environments",
    "Gpu",
    "InstallFailed",
    "Needs",
    "Pythons",
    "Unavailable",
    "active_environment",
    "distributions_for",
    "find_gpu",
    "find_interpreter",
    "inspect_environment",
    "names_a_build",
]
