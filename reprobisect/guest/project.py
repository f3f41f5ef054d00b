"""Give a run its own copy of the user's project, which it may write to."""

from __future__ import annotations

import os
import shutil
import sys
from typing import Any


def enter(layout: dict[str, Any], work: str) -> str | None:
    """Returns the program's `__file__`, if it has one in the project."""
    root = os.path.join(work, layout["name"])
    os.mkdir(root)
    for place in layout["folders"]:
        os.makedirs(os.path.join(root, place), exist_ok=True)
    for place in layout["places"]:
        path = os.path.join(root, place)
        if place in layout["texts"]:
            with open(path, "wb") as file:
                file.write(layout["texts"][place].encode())
        else:
            shutil.copy(os.path.join(layout["snapshot"], place), path, follow_symlinks=False)
    launch = layout["launch"]
    if launch is None:
        return None

    def inside(place: str) -> str:
        return os.path.normpath(os.path.join(root, place))

    os.chdir(inside(launch["folder"]))
    sys.path[:0] = map(inside, launch["path"])
    return inside(launch["script"]) if launch["script"] else None
