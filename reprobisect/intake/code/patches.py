"""A patch in a report holds neither the program nor what it gave."""

import re
from collections.abc import Sequence
from itertools import takewhile

from reprobisect.intake.code.statements import parse_within_limits
from reprobisect.intake.reading.document import Passage

_HUNK = re.compile(r"diff --git |@@ -")
_PATCH = re.compile(rf"{_HUNK.pattern}|--- \S|\+\+\+ \S|From [0-9a-f]{{7}}")
_LOG = re.compile(r"\$ |Traceback |[\w.]*(?:Error|Exception)\b")


def without_patches(fence: Passage) -> Sequence[str]:
    """Of a fence with one, only the logs stay. The other lines are left empty, so that these keep their numbers."""
    lines = fence.lines
    if not any(map(_HUNK.match, lines)):
        return lines
    if fence.label in ("diff", "patch"):
        return ()
    # A script may hold a patch in a string, as the expected text of a test.
    script = list(takewhile(lambda line: not line.startswith(("$ ", "Traceback ")), lines))
    if any(map(_HUNK.match, script)) and parse_within_limits("\n".join(script)):
        return lines
    kept, is_in_a_log = [], False
    for line in lines:
        is_in_a_log = bool(_LOG.match(line)) or (is_in_a_log and not _PATCH.match(line))
        kept.append(line if is_in_a_log else "")
    return kept
