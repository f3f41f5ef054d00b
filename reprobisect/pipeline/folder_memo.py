"""What an unfinished triage has learnt, kept in files that only the user can read."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from reprobisect.model import Memo

_GIVEN_UP_AFTER_S = 2 * 24 * 3600


class FolderMemo(Memo):
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.touch()
        for other in folder.parent.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - other.stat().st_mtime > _GIVEN_UP_AFTER_S:
                    shutil.rmtree(other)
        self._folder = folder

    def get(self, key: str) -> str | None:
        file = self._folder / self.key(key)
        return file.read_text(encoding="utf-8") if file.exists() else None

    def put(self, key: str, value: str) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=self._folder, delete=False) as draft:
            draft.write(value)
        Path(draft.name).replace(self._folder / self.key(key))

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
