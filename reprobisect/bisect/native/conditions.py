"""Whether changed lines stand under an `#if` that a graft answers otherwise than the wheel may have."""

import difflib
import re
from collections.abc import Iterator

_DIRECTIVE = re.compile(r"\s*#\s*(if|elif|endif)(.*)")
_SWITCH = re.compile(r"\b(?:USE_\w+|AT_\w+_ENABLED)\b")


def switches_around_changes(before: bytes | None, after: bytes | None) -> set[str]:
    """The options of PyTorch's build on which the changed lines depend."""
    old, new = ((text or b"").decode(errors="replace").splitlines() for text in (before, after))
    in_old, in_new = list(_switches_by_line(old)), list(_switches_by_line(new))
    switches: set[str] = set()
    for edit, old_start, old_stop, new_start, new_stop in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if edit != "equal":
            switches.update(*in_old[old_start:old_stop], *in_new[new_start:new_stop])
    return switches


def _switches_by_line(lines: list[str]) -> Iterator[set[str]]:
    conditions: list[str] = []
    for line in lines:
        directive = _DIRECTIVE.match(line)
        if directive and directive[1] == "if":
            conditions.append(directive[2])
        elif directive and directive[1] == "elif" and conditions:
            conditions[-1] += directive[2]
        elif directive:
            del conditions[-1:]
        yield set(_SWITCH.findall(" ".join(conditions)))
