"""The lengths of time in printed text."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3, "min": 60.0}
_DURATION = re.compile(
    r"(?<![\w.=±])(?<!± )(\d{1,9}(?:\.\d{1,20})?(?:e-\d\d?)?)(?!\d|\.\d)"
    r" ?(ns|[uµμm]s(?:ec)?\b|s(?:ec(?:ond)?s?)?\b|min\b)?"
    r"(?! ?(?:[x×%]|times\b))"
)


def durations_in(text: str) -> list[float]:
    """In seconds: each number with a unit of time or, where none has one, each with a fraction. Ratios are left out."""
    found = [
        (number, unit)
        for line in text[-100_000:].split("\n")
        for number, unit in _DURATION.findall(
            re.sub(r"(?i)\b(?:ratio|speed-?up|slowdown)\b.*|(?<==)(?=\d+\.)", " ", line[:1000])
        )
    ]
    with_units = [float(number) * _UNITS.get(unit, 1) for number, unit in found if unit]
    return with_units or [float(number) for number, _ in found if not number.isdecimal()]
