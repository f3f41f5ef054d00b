"""Asking an interpreter what it holds."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from reprobisect.environments import stacks
from reprobisect.environments.errors import Unavailable, WantsExecutableStack
from reprobisect.environments.processes import call, last_line
from reprobisect.model import Budget, Environment, UserError
from reprobisect.model.text import one_line

_DESCRIBE = Path(__file__).parent.parent / "guest" / "describe.py"


def find_interpreter(executable: str | Path) -> Path:
    found = shutil.which(executable)
    if found is None:
        raise UserError(f"{executable} is not an executable file; give --python an interpreter, like .venv/bin/python")
    # Not resolved: a virtual environment's interpreter is a link out of it.
    return Path(os.path.abspath(found))


def inspect_environment(
    executable: str | Path, budget: Budget, package: str = "torch", imports: Sequence[str] = ()
) -> Environment:
    """Describe an interpreter. Raises Unavailable if one of `imports` does not load.

    Nothing is changed, but for the bytecode of `imports`, which only an install asks for.
    """
    path = find_interpreter(executable)
    try:
        done = call([path, "-E" if imports else "-BE", _DESCRIBE, package, *imports], budget)
    except OSError as error:
        raise UserError(f"{path} does not start ({error.strerror}); give --python a working interpreter") from error
    try:
        facts = json.loads(done.stdout.strip().rpartition("\n")[2])
        versions = {str(canonicalize_name(name)): version for name, version in facts["versions"].items()}
    except (ValueError, TypeError, KeyError):
        if imports:
            kind = WantsExecutableStack if stacks.REFUSAL in done.stderr else Unavailable
            raise kind(f"{', '.join(imports)} does not import: {one_line(last_line(done))}") from None
        raise UserError(f"{path} is not Python 3.7 or later; give --python another interpreter") from None
    folders = tuple(Path(folder) for folder in facts["folders"])
    return Environment(Path(facts["executable"]), facts["python"], versions, folders, package=package)


def active_environment(budget: Budget, package: str = "torch") -> Environment | None:
    """The activated environment, else the tool's own, if the package is installed there."""
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    try:
        environment = inspect_environment(f"{prefix}/bin/python" if prefix else sys.executable, budget, package)
    except UserError:
        return None
    return environment if environment.version else None
