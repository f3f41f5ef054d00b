"""Whether a failure is as bad as the one that was reported."""

import re

from reprobisect.model import Failure, Kind

_DIFFERENCE = re.compile(r"Greatest (?:absolute|relative) difference: ([\d.]+(?:e[-+]\d+)?|nan|inf)")
_PLAINLY_WRONG = 1e-2


def as_severe(original: Failure, seen: Failure) -> bool:
    """One message covers NaN, a wrong value and rounding. A changed program must not slide from one to the next."""
    before, after = (failure.message or "" for failure in (original, seen))
    if original.kind is Kind.EXCEPTION:
        return ("nan" in before) == ("nan" in after) or not re.search(r"\bnan\b", before + after)
    gaps = [[float(number) for number in _DIFFERENCE.findall(message)] for message in (before, after)]
    least = min([_PLAINLY_WRONG, *(gap / 4 for gap in gaps[0])])
    return not any(gap < least for gap in gaps[1])
