"""The entry point: `python main.py`, with requests on stdin and replies on stdout.

`python main.py POLICY COMMAND...` instead confines itself, and becomes that command.
"""

import sys

del sys.path[0]  # Our neighbours must not hide the program's modules.

import importlib.util
import json
import os
import types

PACKAGE = "_reprobisect_guest"


def load(module: str) -> types.ModuleType:
    """By path, so that the host's own packages beside it stay out of reach."""
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(os.path.dirname(__file__), "__init__.py"))
    assert spec is not None
    sys.modules.setdefault(PACKAGE, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{PACKAGE}.{module}")


def start() -> None:
    if sys.argv[1:]:
        load("confinement").become(json.loads(sys.argv[1]), sys.argv[2:])
    load("worker").serve()


if __name__ == "__main__":
    start()
