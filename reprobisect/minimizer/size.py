"""The one order that defines "smaller"."""

import io
import tokenize

_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
_RANDOM = ("randn", "rand", "randint", "empty")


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
