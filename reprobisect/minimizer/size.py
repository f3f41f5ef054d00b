"""The one order that defines "smaller", and the cost that a smaller program may not exceed."""

import io
import tokenize

from msgspec import Struct

from reprobisect.model import Outcome

_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
_RANDOM = ("randn", "rand", "randint", "empty")
_SLOWER = 3
_NOISE_S, _BUILD_S = 2.0, 60.0
_NOISE_BYTES, _BUILD_BYTES = 150e6, 600e6


def size(source: str) -> tuple[int, int, int]:
    """Fewer tokens; then less randomness; then smaller whole numbers, which are mostly sizes."""
    tokens = [
        token.string for token in tokenize.generate_tokens(io.StringIO(source).readline) if token.type not in _LAYOUT
    ]
    return (
        len(tokens),
        sum(token in _RANDOM for token in tokens),
        sum(int(token) for token in tokens if token.isdecimal()),
    )


def tokens(source: str) -> int:
    return size(source)[0]


class Cost(Struct, frozen=True):
    """The most that a run may take. Without an argument, a default may be a model or a tensor of the full size."""

    cpu_seconds: float = 0
    peak_bytes: float = 0

    def raised_for(self, outcome: Outcome, builds_code: bool = False) -> "Cost":
        """Enough for a program like that one. A candidate may have to build what that one found in a cache."""
        seconds = _SLOWER * outcome.cpu_seconds + (_BUILD_S if builds_code else _NOISE_S)
        peak = outcome.peak_bytes + max(outcome.peak_bytes / 4, _BUILD_BYTES if builds_code else _NOISE_BYTES)
        return Cost(max(self.cpu_seconds, seconds), max(self.peak_bytes, peak))

    def covers(self, outcome: Outcome) -> bool:
        return outcome.cpu_seconds <= self.cpu_seconds and outcome.peak_bytes <= self.peak_bytes
