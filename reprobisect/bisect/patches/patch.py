"""A unified diff, read as changes to files whose paths are safe to use."""

import re
from enum import Enum, auto
from pathlib import PurePosixPath

from msgspec import Struct
from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from reprobisect.bisect.installed import NATIVE
from reprobisect.bisect.native import paths
from reprobisect.model import UserError
from reprobisect.model.text import one_line

_MOST_NAME_BYTES = 255
_MOST_PATH_BYTES = 2000
_MOST_NAMED = 3
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
# Only then are the codes git's. Otherwise they belong to the files.
_COLOURED_HUNK = re.compile(rf"^(?:{_COLOUR.pattern})+@@ -\d", re.MULTILINE)


class Role(Enum):
    RUNS = auto()
    """Python or data, which a wheel may hold."""
    NATIVE = auto()
    ASIDE = auto()
    """Tests, documentation and whatever else has no effect on a run."""


_ROLES = (
    (r"^(?:tests?|testing|docs?|benchmarks|examples|\.ci|\.github)/", Role.ASIDE),
    (r"^(?:aten/src/ATen|c10)/(?:test|benchmarks?)/", Role.ASIDE),
    (r"\.(?:md|rst|pyi|pyi\.in|pyc)$|\.dist-info/", Role.ASIDE),
    (rf"(?:{'|'.join(map(re.escape, NATIVE))}|\.so\.[\d.]+|\.cmake|CMakeLists\.txt)$", Role.NATIVE),
    (r"^(?:aten|c10|caffe2|cmake|third_party|tools/autograd)/", Role.NATIVE),
)


class Change(Struct, frozen=True):
    """To one file. `old` is None for a new file, and `new` for a deleted one."""

    old: str | None
    new: str | None
    hunks: str
    is_binary: bool = False

    @property
    def path(self) -> str:
        return self.new or self.old or ""

    @property
    def role(self) -> Role:
        return next((role for pattern, role in _ROLES if re.search(pattern, self.path)), Role.RUNS)


class Patch(Struct, frozen=True):
    name: str
    changes: tuple[Change, ...]
    """In order: a series of commits may change one file several times."""


class Unusable(Struct, frozen=True):
    """A patch that a comment asked for, where an error would leave the comment unanswered."""

    name: str
    why: str


def read_patch(text: str, name: str, can_build: bool = False) -> Patch:
    """Raises UserError for all that can be told without a build."""
    if _COLOURED_HUNK.search(text):
        text = _COLOUR.sub("", text)
    try:
        files = PatchSet(text if text.endswith("\n") else f"{text}\n")
    except UnidiffParseError as error:
        raise UserError(
            f"{name} is not a whole unified diff ({one_line(str(error), 100)}); make it again with `git diff`"
        ) from None
    found = (
        Change(
            _checked(file.source_file, name),
            _checked(file.target_file, name),
            "".join(map(str, file)),
            file.is_binary_file,
        )
        for file in files
    )
    changes = tuple(change for change in found if change.hunks or change.is_binary or change.old != change.new)
    if not changes:
        raise UserError(f"{name} is empty: it changes no file; give a unified diff, as `git diff` prints it")
    effective = [change for change in changes if change.role is not Role.ASIDE]
    if not effective:
        raise UserError(f"{name} changes only tests or documentation; give the patch that changes the code")
    if not can_build and all(map(_needs_a_build, effective)):
        raise needs_a_build(name, [change.path for change in effective])
    return Patch(name, changes)


def _needs_a_build(change: Change) -> bool:
    """Inductor reads some headers at run time, so only the wheel can tell for those."""
    return change.role is Role.NATIVE and not paths.is_header(change.path) and paths.hindrance(change.path) is not None


def needs_a_build(name: str, native: list[str]) -> UserError:
    listed = ", ".join(native[:_MOST_NAMED])
    if len(native) > _MOST_NAMED:
        listed += " and more"
    return UserError(f"{name} changes only native code ({listed}); give --build COMMAND and --repo to build it")


def _checked(header: str, name: str) -> str | None:
    if header == "/dev/null":
        return None
    path = PurePosixPath(re.sub(r"^[ab]/", "", header.strip('"')))
    sizes = [len(part.encode(errors="replace")) for part in path.parts]
    if ".." in path.parts or ".git" in path.parts:
        raise UserError(
            f"{name} names {one_line(str(path), 100)}, which lies outside the package; "
            "make the patch from the root of the repository"
        )
    if not sizes or not str(path).isprintable() or max(sizes) > _MOST_NAME_BYTES or sum(sizes) > _MOST_PATH_BYTES:
        raise UserError(f"{name} names {one_line(header, 60)!r}, which is no file's name; make it with `git diff`")
    return str(path)
