"""What a program takes along from its project, and what it only refers to there."""

import base64
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Borrowed, Folder, UserError
from reprobisect.model.copying import replace
from reprobisect.model.project import REPRO_FILES
from reprobisect.projects.listing import files_under
from reprobisect.rewrite import names
from reprobisect.runner import Project

_MOST_EMBEDDED_BYTES = 20_000
_MOST_TRIES = 40
_MOST_COPIED_BYTES = 200 * 10**6
_ENTER_A_COPY = """\
import os
import shutil
import sys
import tempfile

_project = os.path.join(tempfile.mkdtemp(), {copy!r})
shutil.copytree(os.path.join(os.path.dirname(os.path.abspath(__file__)), {name!r}), _project)
sys.path[:0] = [os.path.normpath(os.path.join(_project, _folder)) for _folder in {path!r}]
os.chdir(_project)"""


class Package(Struct, frozen=True):
    part: Project
    """The files that the program needs."""
    why: str = ""
    """Why those that it takes along must lie beside it; empty if they are inside it."""
    borrowed: tuple[Borrowed, ...] = ()
    """Those that stay in the project, from where it reads them."""

    @property
    def taken(self) -> list[str]:
        stays = {file.place for file in self.borrowed}
        return [place for place in self.part.files if place not in stays]

    def around(self, script: str, name: str = REPRO_FILES) -> str:
        """`name` is that of the folder, if there is one. It works in a copy, so that no file is overwritten."""
        launch = self.part.launch
        assert launch is not None
        if not self.part.files:
            return script
        lines = (
            [_ENTER_A_COPY.format(copy=REPRO_FILES, name=name, path=list(launch.path))] if self.why else self._writing()
        )
        folders = self.part.folders
        deepest = (folder for folder in folders if not any(other.startswith(f"{folder}/") for other in folders))
        lines[1:1] = [f"os.makedirs({folder!r}{', exist_ok=True' if self.why else ''})" for folder in deepest]
        lines += map(_borrowing, self.borrowed)
        if launch.folder != ".":
            lines.append(f"os.chdir({launch.folder!r})")
        if self.why and launch.script:
            lines.append(f"__file__ = os.path.join(_project, {launch.script!r})")
        opening = "\n".join(lines) + "\n"
        imports = "".join(f"import {module}\n" for module in sorted(names.free_in(opening) - {"__file__"}))
        return names.prepend(script, f"{imports}\n{opening}\n".lstrip("\n"))

    def folder(self, name: str) -> Folder | None:
        return Folder(name, tuple(self.taken), self.why) if self.why else None

    def _writing(self) -> list[str]:
        lines = ["os.chdir(tempfile.mkdtemp())"]
        for place in self.taken:
            if (text := self.part.text(place)) is not None and text.isascii():
                lines.append(f"pathlib.Path({place!r}).write_text({text!r})")
            else:
                encoded = base64.b64encode(self.part.content(place) or b"").decode()
                lines.append(f"pathlib.Path({place!r}).write_bytes(base64.b64decode({encoded!r}))")
        return lines

    def copy_to(self, folder: Path) -> None:
        """In place of what was there. No folder is left if the program needs none."""
        shutil.rmtree(folder, ignore_errors=True)
        if not self.why:
            return
        try:
            for place in (".", *self.part.folders):
                (folder / place).mkdir(parents=True, exist_ok=True)
            for place in self.taken:
                if place in self.part.texts:
                    (folder / place).write_bytes(self.part.texts[place].encode())
                else:
                    shutil.copy(self.part.files[place], folder / place)
        except OSError as error:
            raise UserError(f"cannot copy the project to {folder} ({error.strerror}); free some space") from error


def _borrowing(file: Borrowed) -> str:
    return f"{'os.symlink' if is_large(file.path) else 'shutil.copy'}({str(file.path)!r}, {file.place!r})"


def is_large(path: Path) -> bool:
    return path.is_dir() or (path.exists() and path.stat().st_size > _MOST_COPIED_BYTES)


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


def package_for(
    part: Project, unlinked: str, borrowed: tuple[Borrowed, ...], fails_alone: Callable[[Package], bool]
) -> Package:
    """`unlinked` is why the project's modules are not inside the program, if they are not."""
    package = Package(part, "", borrowed)
    if any(place.endswith(".py") for place in part.files):
        return replace(package, why=unlinked or "it loads modules of the project by name")
    contents = [part.content(place) for place in package.taken]
    if None in contents or sum(map(len, filter(None, contents))) > _MOST_EMBEDDED_BYTES:
        return replace(package, why="its data is too large to be written into it")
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


def still_there(borrowed: Sequence[Borrowed]) -> tuple[Path, ...]:
    if gone := next((file.path for file in borrowed if not file.path.exists()), None):
        raise UserError(f"the program reads {gone}, which is gone; put it back, or run the triage again")
    return tuple(file.path for file in borrowed)
