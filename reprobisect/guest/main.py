"""The entry point: `python main.py`, with requests on stdin and replies on stdout.

`python main.py POLICY COMMAND...` instead confines itself, and becomes that command.
"""

import sys

del sys.path[0]  # Our neighbours must not hide the program's modules.

import importlib.util
import json
import os

PACKAGE = "_reprobisect_guest"


def start() -> None:
    # Loaded by path, so that the host's own packages beside it stay out of reach.
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(os.path.dirname(__file__), "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    if sys.argv[1:]:
        importlib.import_module(PACKAGE + ".confinement").become(json.loads(sys.argv[1]), sys.argv[2:])
    importlib.import_module(PACKAGE + ".worker").serve()


if __name__ == "__main__":
    start()
