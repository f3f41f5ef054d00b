"""From what the user names to the project that a program gets."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from reprobisect.model import UserError
from reprobisect.model.copying import replace
from reprobisect.projects.listing import files_under
from reprobisect.projects.modules import Modules
from reprobisect.rewrite import names
from reprobisect.runner import Launch, Project

SETTINGS = ("pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
"""The files in which pytest looks for its settings."""
_SIGNS_OF_A_ROOT = (*SETTINGS, "setup.py", ".git")
_LEVELS_TO_A_CONFTEST = 4


def root_of_test(file: Path) -> Path:
    """Where pytest's settings are; else the folder that holds the tests, their packages and their `conftest.py`."""
    folders = [folder for folder in file.parents if not Path.home().is_relative_to(folder)]
    if not folders:
        raise UserError(f"{file} would make all of {file.parent} readable; move it into a folder of its own")
    for folder in folders:
        if any((folder / sign).exists() for sign in _SIGNS_OF_A_ROOT):
            return folder
    level = 0
    for number, folder in enumerate(folders):
        if number < _LEVELS_TO_A_CONFTEST and (folder / "conftest.py").exists():
            level = max(level, number)
        is_of_tests = number < _LEVELS_TO_A_CONFTEST and folder.name in ("test", "tests")
        if is_of_tests or (number <= level and (folder / "__init__.py").exists()):
            level = number + 1
    return folders[min(level, len(folders) - 1)]


def under(root: Path, entry: Path | None, installed: Sequence[str]) -> Project:
    """All of a folder, but for the packages in `installed`, which must come from the build under test."""
    if Path.home().is_relative_to(root):
        raise UserError(f"--project {root} would make your whole home folder readable; name the project's own folder")
    without = [name for name in installed if not (entry and entry.is_relative_to(root / name))]
    files = files_under(root, entry, without)
    files = {place: path for place, path in files.items() if not place.startswith(tuple(f"src/{n}/" for n in without))}
    script = entry.relative_to(root).as_posix() if entry and entry.is_relative_to(root) else None
    here = Path.cwd().relative_to(root).as_posix() if Path.cwd().is_relative_to(root) else "."
    path = [posixpath.dirname(script or "") or ".", *source_folders(root)]
    return Project(files, Launch(here, tuple(dict.fromkeys(path)), script), (root,), root=root)


def source_folders(root: Path) -> tuple[str, ...]:
    return (".", "src") if (root / "src").is_dir() else (".",)


def beside(script: Path, source: str, installed: Sequence[str]) -> Project | None:
    """Only the modules beside a script that it imports, and those that they import in turn."""
    folder, seen = script.parent, {*installed, script.stem}
    files: dict[str, Path] = {}
    pending = [source]
    for text in pending:
        for name in {module.partition(".")[0] for module in names.modules(text)} - seen:
            seen.add(name)
            found = Project(dict(_module_files(folder, name)))
            if Modules(found, ".").named(name):
                files |= found.files
                pending += [found.text(place) or "" for place in found.files]
    return Project(files, Launch(script=script.name), root=folder) if files else None


def _module_files(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    if (folder / f"{name}.py").is_file():
        yield f"{name}.py", folder / f"{name}.py"
    if (folder / name).is_dir():
        found = files_under((folder / name).resolve())
        yield from ((f"{name}/{place}", path) for place, path in found.items() if place.endswith(".py"))


def with_shared(project: Project | None, shared: Sequence[Path], sources: Sequence[str]) -> Project | None:
    """What `--share` shows, and the program asks for by name, is a part of its project too."""
    whole = project or Project({}, root=Path.cwd())
    assert whole.launch is not None
    pending, texts = list(shared), [*sources, *with_code(whole, sources).sources]
    while path := next((path for path in pending if any(_mentions(text, path) for text in texts)), None):
        pending.remove(path)
        place = os.path.normpath(f"{whole.launch.folder}/{path.name}")
        inside = {f"{place}/{rest}": file for rest, file in files_under(path).items()}
        whole = replace(whole, files={**whole.files, **(inside or {place: path})}, mounts=(*whole.mounts, path))
        texts += with_code(whole, sources).sources
    return whole if whole.files else project


def _mentions(source: str, path: Path) -> bool:
    is_imported = path.name.removesuffix(".py") in {module.partition(".")[0] for module in names.modules(source)}
    return is_imported or bool(re.search(rf"""['"](?:\./)?{re.escape(path.name)}['"/]""", source))


def with_code(project: Project, sources: Sequence[str], places: Sequence[str] = ()) -> Project:
    """Knowing which of its modules these sources, and the files at these places, may import."""
    assert project.launch is not None
    starts = [(project.launch.script or "", source) for source in sources]
    starts += [(place, project.text(place) or "") for place in places]
    path = [*project.launch.path, *(posixpath.dirname(place) or "." for place in places)]
    return replace(project, code=tuple(dict.fromkeys([*places, *Modules(project, path).reached_from(starts)])))


def own_names(project: Project) -> set[str]:
    """Top-level modules of the project, which no package of the same name is installed for."""
    modules = Modules(
        project, [*(project.launch.path if project.launch else "."), *map(posixpath.dirname, project.code)]
    )
    wanted = {part.removesuffix(".py") for place in project.code for part in place.split("/")}
    return {name for name in wanted if (modules.named(name) or "").endswith(".py")}
