"""Which of a wheel's files a patch means, and what they hold after it."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from msgspec import Struct

from reprobisect.bisect.installed import Installed
from reprobisect.bisect.patches.patch import Change, Patch, Role
from reprobisect.bisect.targets.overlay import Files
from reprobisect.environments.processes import call
from reprobisect.model import Budget, UserError
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line

_TEST_FOLDERS = frozenset({"test", "tests", "doc", "docs"})


class Misfit(Exception):
    """The message names the file, and reads on from the name of a build."""


class Placed(Struct, frozen=True):
    changes: tuple[Change, ...]
    """With the paths that the wheel uses."""
    native: tuple[str, ...]
    left_out: tuple[str, ...]


def place(patch: Patch, installed: Installed) -> Placed:
    changes, native, left_out = [], [], []
    for change in patch.changes:
        old, new = (path and _in_wheel(path, installed) for path in (change.old, change.new))
        is_there = bool(new or old) and installed.read(new or old or "") is not None
        if change.role is Role.NATIVE and (change.is_binary or not is_there):
            native.append(change.path)
        elif change.role is not Role.ASIDE and (new or old):
            changes.append(replace(change, old=old or (change.old and new), new=new))
        elif change.role is not Role.ASIDE and change.path.startswith("/"):
            raise UserError(
                f"{patch.name} names {one_line(change.path, 100)}, which lies outside the package; "
                "make the patch from the root of the repository"
            )
        else:
            left_out.append(change.path)
    return Placed(tuple(changes), tuple(dict.fromkeys(native)), tuple(dict.fromkeys(left_out)))


def _in_wheel(path: str, installed: Installed) -> str | None:
    """A path may start with `src/`, or with the folder of one of two wheels that were compared."""
    parts = PurePosixPath(path).parts
    starts = [start for start, part in enumerate(parts) if part in installed.names]
    tails = {"/".join(parts[start:]): parts[:start] for start in starts}
    existing = (tail for tail in tails if installed.read(tail) is not None)
    in_a_folder = (tail for tail in tails if (installed.site / tail).parent.is_dir())
    new = (tail for tail in (*in_a_folder, *reversed(tails)) if _TEST_FOLDERS.isdisjoint(tails[tail][-1:]))
    return next(existing, None) or next(new, None)


def patched(changes: Iterable[Change], read: Callable[[str], bytes | None], budget: Budget) -> Files:
    """Raises Misfit."""
    files: dict[str, bytes | None] = {}
    for change in changes:
        source = change.old or change.path
        before = files[source] if source in files else read(source)
        if change.is_binary:
            raise Misfit(f"cannot take the binary file {change.path} from a patch")
        after = _applied(change.hunks, before or b"", budget) if change.old or before is None else None
        if after is None and before is None:
            raise Misfit(f"has no {source}")
        if after is None:
            is_in = before is not None and _applied(change.hunks, before, budget, "--reverse") is not None
            raise Misfit(f"already has the change to {source}" if is_in else f"has other lines in {source}")
        files[source] = None
        if change.new:
            files[change.new] = after
    return files


def _applied(hunks: str, content: bytes, budget: Budget, *options: str) -> bytes | None:
    """The hunks may have moved, and may lose their outermost line of context. None if they do not fit."""
    if not hunks:
        return content
    has_context = any(line.startswith(" ") for line in hunks.split("\n"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "file").write_bytes(content.replace(b"\r\n", b"\n"))
        (folder / "diff").write_bytes(f"--- a/file\n+++ b/file\n{hunks}".encode(errors="replace"))
        command = ["git", "apply", "--whitespace=nowarn", "-C2" if has_context else "--unidiff-zero", *options, "diff"]
        done = call(command, budget, {"GIT_CEILING_DIRECTORIES": str(folder.parent)}, folder=folder)
        return None if done.returncode else (folder / "file").read_bytes()
