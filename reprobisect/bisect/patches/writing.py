"""Changed files as a diff that `git apply` takes."""

import difflib
import io
from collections.abc import Callable, Iterator, Mapping


def unified(read: Callable[[str], bytes | None], files: Mapping[str, bytes | None]) -> str:
    """From what `read` gives to `files`. None stands for no file."""
    return "".join(line for path in sorted(files) for line in _of_one(path, read(path), files[path]))


def _of_one(path: str, before: bytes | None, after: bytes | None) -> Iterator[str]:
    if before == after:
        return
    yield f"diff --git a/{path} b/{path}\n"
    if before is None or after is None:
        yield f"{'new' if before is None else 'deleted'} file mode 100644\n"
    old, new = "/dev/null" if before is None else f"a/{path}", "/dev/null" if after is None else f"b/{path}"
    for line in difflib.unified_diff(_lines(before), _lines(after), old, new):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(content: bytes | None) -> list[str]:
    """As git splits them, which a form feed does not."""
    return [line.decode(errors="replace") for line in io.BytesIO(content or b"")]
