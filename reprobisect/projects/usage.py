"""What a run took from the project, as the guest's `usage` and `fixtures` probes noted it."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from reprobisect.model import Outcome
from reprobisect.model.project import REPRO_FILES
from reprobisect.runner import Project


def probe_for(project: Project) -> str:
    return "fixtures" if project.test else "usage"


def place_of(file: object) -> str:
    """Empty for a file outside the project."""
    return str(file).partition(f"/{REPRO_FILES}/")[2]


class Usage(Struct, frozen=True):
    modules: Mapping[str, str]
    """The name of each place that was imported, in the order of their start."""
    data: Sequence[str]
    notes: Sequence[Mapping[str, Any]]

    @classmethod
    def read(cls, outcome: Outcome, project: Project) -> "Usage":
        modules = {place_of(note.get("file")): str(note["module"]) for note in outcome.notes if "module" in note}
        opened = (place_of(note["opened"]) for note in outcome.notes if "opened" in note)
        data = (_listed(place, project) for place in opened)
        return cls(
            {place: name for place, name in modules.items() if place in project.files},
            list(dict.fromkeys(filter(None, data))),
            outcome.notes,
        )

    @property
    def path(self) -> list[str]:
        """The folders from which the modules were imported, whoever put them on `sys.path`."""
        stems = ((place.removesuffix(".py").removesuffix("/__init__"), name) for place, name in self.modules.items())
        tails = ((stem, name.replace(".", "/")) for stem, name in stems)
        return [stem.removesuffix(tail).rstrip("/") or "." for stem, tail in tails if f"/{stem}".endswith(f"/{tail}")]


def _listed(place: str, project: Project) -> str:
    """The file, or the unlisted folder that holds it."""
    while place and place not in project.files:
        place = posixpath.dirname(place)
    return place
