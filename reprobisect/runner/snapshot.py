"""The project as it was when the triage began, from which each run takes its copy."""

import shutil
from pathlib import Path
from typing import Any

from reprobisect.model import Budget, UserError, codec
from reprobisect.runner.limits import MB
from reprobisect.runner.project import Project

_MOST_COPIED_BYTES = 32 * MB


def take_snapshot(project: Project, folder: Path, budget: Budget) -> None:
    """Every run pays for a copy, so large files are only linked, where the sandbox shows them."""
    room = _MOST_COPIED_BYTES
    try:
        sizes = {place: path.stat().st_size for place, path in project.files.items()}
        for place in sorted(sizes, key=lambda place: (not place.endswith(".py"), sizes[place])):
            budget.check()
            path, copy = project.files[place], folder / place
            copy.parent.mkdir(parents=True, exist_ok=True)
            room -= sizes[place]
            if (room < 0 or path.is_dir()) and any(map(path.is_relative_to, project.mounts)):
                copy.symlink_to(path)
            else:
                shutil.copy(path, copy)
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"{error.filename} cannot be read ({error.strerror}); check the project's files") from None


def layout(project: Project, snapshot: Path) -> dict[str, Any]:
    """What the guest needs to know."""
    return {
        "name": project.name,
        "snapshot": str(snapshot),
        "places": list(project.files),
        "folders": project.folders,
        "texts": dict(project.texts),
        "launch": codec.encode(project.launch),
    }
