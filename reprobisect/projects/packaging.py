"""What a program takes along from its project: nothing, a few files inside it, or a folder beside it."""

import base64
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reprobisect.model import Folder, UserError
from reprobisect.model.project import REPRO_FILES
from reprobisect.projects.listing import files_under
from reprobisect.rewrite import names
from reprobisect.runner import Project

_MOST_EMBEDDED_BYTES = 20_000
_MOST_TRIES = 40
_MOST_KEPT_BYTES = 200 * 10**6
_ENTER_A_COPY = """\
import os
import shutil
import sys
import tempfile

_project = os.path.join(tempfile.mkdtemp(), {copy!r})
shutil.copytree(os.path.join(os.path.dirname(os.path.abspath(__file__)), {name!r}), _project)
sys.path[:0] = [os.path.normpath(os.path.join(_project, _folder)) for _folder in {path!r}]
"""


@dataclass(frozen=True)
class Package:
    part: Project
    """The files that the program needs."""
    why: str = ""
    """Why they must lie beside it; empty if they are inside it."""

    def around(self, script: str, name: str = REPRO_FILES) -> str:
        """`name` is that of the folder, if there is one."""
        opening = self._entering(name) if self.why else self._writing() if self.part.files else ""
        return names.prepend(script, opening + "\n") if opening else script

    def folder(self, name: str) -> Folder | None:
        return Folder(name, tuple(self.part.files), self.why) if self.why else None

    def _entering(self, name: str) -> str:
        launch = self.part.launch
        assert launch is not None
        lines = [_ENTER_A_COPY.format(copy=REPRO_FILES, name=name, path=list(launch.path)).rstrip("\n")]
        here = "_project" if launch.folder == "." else f"os.path.join(_project, {launch.folder!r})"
        lines += [f"os.makedirs({here}, exist_ok=True)"] * (launch.folder != ".") + [f"os.chdir({here})"]
        lines += [f"__file__ = os.path.join(_project, {launch.script!r})"] * bool(launch.script)
        return "\n".join(lines) + "\n"

    def _writing(self) -> str:
        """In a new folder, so that no file of the reader's is overwritten."""
        here = self.part.launch.folder if self.part.launch else "."
        folders = self.part.folders
        lines = ["os.chdir(tempfile.mkdtemp())"]
        lines += [
            f"os.makedirs({name!r})" for name in sorted(folders) if not any(f.startswith(f"{name}/") for f in folders)
        ]
        for place in self.part.files:
            if (text := self.part.text(place)) is not None and text.isascii():
                lines.append(f"pathlib.Path({place!r}).write_text({text!r})")
            else:
                encoded = base64.b64encode(self.part.content(place) or b"").decode()
                lines.append(f"pathlib.Path({place!r}).write_bytes(base64.b64decode({encoded!r}))")
        lines += [f"os.chdir({here!r})"] * (here != ".")
        modules = ["base64"] * any("write_bytes(base64" in line for line in lines) + ["os", "pathlib", "tempfile"]
        return "".join(f"import {module}\n" for module in modules) + "\n" + "\n".join(lines) + "\n"

    def copy_to(self, folder: Path) -> None:
        """In place of what was there. No folder is left if the program needs none."""
        shutil.rmtree(folder, ignore_errors=True)
        if not self.why:
            return
        try:
            for place in (".", *self.part.folders):
                (folder / place).mkdir(parents=True, exist_ok=True)
            for place, path in self.part.files.items():
                if place in self.part.texts:
                    (folder / place).write_bytes(self.part.texts[place].encode())
                elif path.is_dir() or path.stat().st_size > _MOST_KEPT_BYTES:
                    (folder / place).symlink_to(path)
                else:
                    shutil.copy(path, folder / place)
        except OSError as error:
            raise UserError(f"cannot copy the project to {folder} ({error.strerror}); free some space") from error


def needed_part(project: Project, used: Sequence[str], fails: Callable[[Project], bool]) -> Project:
    """Native code opens files unseen, so where those in `used` are not enough, the others are searched by halving."""
    if fails(project.only(used)):
        return project.only(used)
    others = [place for place in project.files if place not in set(used)]
    size, tries = (len(others) + 1) // 2, 0
    while size:
        for chunk in [others[start : start + size] for start in range(0, len(others), size)]:
            rest = sorted(set(others) - set(chunk))
            tries += 1
            if rest and tries <= _MOST_TRIES and fails(project.only([*used, *rest])):
                others = rest
        size = size > 1 and (size + 1) // 2
    return project.only([*used, *others])


def package_for(part: Project, unlinked: str, fails_alone: Callable[[Package], bool]) -> Package:
    """`unlinked` is why the project's modules are not inside the program, if they are not."""
    if any(place.endswith(".py") for place in part.files):
        return Package(part, unlinked or "it loads modules of the project by name")
    contents = [part.content(place) for place in part.files]
    if None in contents or sum(map(len, filter(None, contents))) > _MOST_EMBEDDED_BYTES:
        return Package(part, "its data is too large to be written into it")
    package = Package(part)
    return package if fails_alone(package) else replace(package, why="it does not fail away from the project's folder")


def kept_beside(folder: Folder | None, parent: Path) -> Project | None:
    """For a program of a result that lies in `parent`."""
    if folder is None:
        return None
    name = folder.name
    if not (parent / name).is_dir():
        raise UserError(f"the program needs the folder {parent / name}, which is gone; run the triage again")
    files = files_under((parent / name).resolve())
    code = tuple(place for place in files if place.endswith(".py"))
    return Project(files, None, ((parent / name).resolve(),), code=code, name=name)
