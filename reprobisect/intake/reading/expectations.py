"""The values that the reporter says there should have been."""

import ast
import re
from collections.abc import Iterator, Sequence

from reprobisect.model import Expectation
from reprobisect.rewrite import parses

_CUE = re.compile(
    r"\b(?:expect(?:ed|ing|s)?|(?:should|ought to|must|supposed to) (?:\w+ly |also |still )?"
    r"(?:be|have been|return|give|print|equal|output|produce|yield|have|get)|correct (?:\w+ )?(?:is|would be))\b"
    r"(?: (?:the|a|an|it|this|that|to|be|is|was|get|see|of|equal|exactly|about|all"
    r"|result|output|value|answer|shape|dtype|behaviou?r)\b)*"
    r"[ :=*`]{0,8}",
    re.IGNORECASE,
)
_HEADING = re.compile(r"\W{0,8}expected(?: (?:output|result|value|behaviou?r)s?)?\W{0,6}", re.IGNORECASE)
_OPENING = re.compile(r"(?:torch\.)?(?:tensor|Size|array)\(|[\[(]")
_SCALAR = re.compile(
    r"(?:True|False|-?inf|nan|torch\.[a-z]+\d{0,3}|-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)(?=$|[`*)]|[.,;!]+(?: |$)"
    r"| +(?:[-(<#]|but|and|not|instead|got|here|as|since|because|rather|which|for|like))"
)
_MOST = 8


def read_expectations(prose: Sequence[str], rest: Sequence[str], source: str) -> tuple[Expectation, ...]:
    found = [*_in_comments(source)]
    found += [Expectation(value) for line in prose for value in _stated(line)]
    for number, line in enumerate(rest):
        if len(line) < 60 and (_HEADING.fullmatch(line) or line.lower().endswith(("should be:", "expected:"))):
            if value := _value_at(" ".join(rest[number + 1 : number + 40]).lstrip("` ")):
                found.append(Expectation(value))
        elif re.match(r"\W{0,4}expected(?: \w+)?:", line, re.IGNORECASE):
            found += map(Expectation, _stated(line))
    return tuple(dict.fromkeys(found))[:_MOST]


def _in_comments(source: str) -> Iterator[Expectation]:
    statement = ""
    for line in source.split("\n"):
        code, mark, comment = line[:2000].partition("# ")
        statement = code.strip() or statement
        if mark:
            yield from (Expectation(value, statement) for value in _stated(comment))


def _stated(sentence: str) -> Iterator[str]:
    for cue in _CUE.finditer(sentence):
        if value := _value_at(sentence[cue.end() :]):
            yield value


def _value_at(text: str) -> str | None:
    """The literal with which the text starts, without a tensor's wrapping."""
    if scalar := _SCALAR.match(text):
        return scalar[0]
    if not _OPENING.match(text):
        return None
    depth = 0
    for end, character in enumerate(text[:4000], start=1):
        depth += (character in "([") - (character in ")]")
        if depth == 0 and character in ")]":
            return _literal(re.sub(r"grad_fn=<\w+>", "", text[:end]))
    return None


def _literal(text: str) -> str | None:
    tree = parses(text)
    if tree is None or not isinstance(statement := tree.body[0], ast.Expr):
        return None
    node = (
        statement.value.args[0] if isinstance(statement.value, ast.Call) and statement.value.args else statement.value
    )
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return None
    return None if "..." in text else ast.unparse(node)
