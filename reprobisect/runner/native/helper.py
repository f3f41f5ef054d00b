"""The small C library that takes stacks inside a run. It is compiled once, and each worker gets a copy."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from reprobisect.model import Memo

NAME = "reprobisect-native.so"
_FOLDER = Path(__file__).parent


def problem() -> str | None:
    """Why there are no native frames here, with the remedy; None if there are."""
    if sys.platform != "linux":
        return "only Linux has them"
    return None if _compiler() else "there is no C compiler (`sudo apt-get install gcc`)"


def _compiler() -> str | None:
    return shutil.which("cc", path=os.defpath) or shutil.which("cc") or shutil.which("gcc")


def copy_to(scratch: Path, cache: Path) -> None:
    """Before anything runs there."""
    if library := _compiled(cache / "native"):
        (scratch / "tmp").mkdir(exist_ok=True)
        shutil.copyfile(library, scratch / "tmp" / NAME)


def _compiled(folder: Path) -> Path | None:
    """None if it cannot be had."""
    compiler, sources = _compiler(), sorted(_FOLDER.glob("*.[ch]"))
    library = folder / f"{Memo.key([source.read_text() for source in sources], os.uname().machine)[:16]}.so"
    if compiler and not problem() and not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, NAME)
            # With an unwinder of its own it loads no library that the environment may have in another version.
            options = ["-shared", "-fPIC", "-O1", "-fasynchronous-unwind-tables", "-static-libgcc", "-Wl,-Bsymbolic"]
            units = [str(source) for source in sources if source.suffix == ".c"]
            command = [compiler, *options, "-o", str(draft), *units, "-ldl"]
            variables = {"PATH": f"{Path(compiler).parent}:{os.defpath}"}
            if subprocess.run(command, capture_output=True, check=False, env=variables).returncode == 0:
                draft.replace(library)
    return library if library.exists() else None
