"""The `try` around a repro's statements, with which it fails if a library calls `sys.exit()` before the check."""

HANDLER = ("except SystemExit:", '    raise RuntimeError("left before its check")')
_INDENT = "    "


def without_exit_guard(source: str) -> str:
    """For a reader, whom it would only distract. It stays where moving the lines could change a string."""
    lines = source.split("\n")
    for end in range(len(lines) - 1):
        margin = lines[end].removesuffix(HANDLER[0])
        if lines[end : end + 2] == [margin + line for line in HANDLER]:
            return "\n".join(_unwrapped(lines, end, margin))
    return source


def _unwrapped(lines: list[str], end: int, margin: str) -> list[str]:
    outer = [number for number, line in enumerate(lines[:end]) if line and not line.startswith(margin + _INDENT)]
    if not outer or lines[outer[-1]] != f"{margin}try:":
        return lines
    body = lines[outer[-1] + 1 : end]
    if any('"""' in line or "'''" in line or line.endswith("\\") for line in body):
        return lines
    return [*lines[: outer[-1]], *(line.removeprefix(_INDENT) for line in body), *lines[end + 2 :]]
