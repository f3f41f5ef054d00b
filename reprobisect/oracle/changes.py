"""What is said where only the wrong output is known, and a run gives another."""

import difflib

from reprobisect.model import Outcome
from reprobisect.model.text import one_line

_MOST_SHOWN = 120
_MOST_COMPARED_LINES = 500


def both_outputs(wrong: str, outcome: Outcome) -> str:
    """To follow "it"."""
    printed = outcome.stdout.strip()
    if len(printed) > _MOST_SHOWN:
        lines = [line[: 2 * _MOST_SHOWN] for line in printed.split("\n")[-_MOST_COMPARED_LINES:]]
        nearest = (difflib.get_close_matches(line, lines, 1, 0)[0] for line in wrong[: 4 * _MOST_SHOWN].split("\n"))
        printed = "\n".join(dict.fromkeys(nearest))
    before = f"`{one_line(wrong, _MOST_SHOWN)}`"
    return f"gives `{one_line(printed, _MOST_SHOWN)}` in place of {before}" if printed else f"no longer gives {before}"
