"""The values that the reporter says there should have been."""

import ast
import re
from collections.abc import Iterator, Sequence

from reprobisect.intake.reading.document import Line
from reprobisect.model import Expectation
from reprobisect.model.copying import replace
from reprobisect.model.output import data_in, read_output
from reprobisect.rewrite import comments, parses

STATES = re.compile(
    r"\b(?:expect(?:ed|ing|s)?|(?:should|ought to|must|supposed to) (?:\w+ly |also |still )?"
    r"(?:be|have been|return|give|print|equal|output|produce|yield|have|get)|(?:correct|right|true|exact) (?:\w+ )?"
    r"(?:is|would be)|instead of|rather than"
    r"|(?:numpy|scipy|jax|python|mpmath|tensorflow)`? (?:\w+ly )?(?:says|gives|returns|prints|outputs|yields)"
    r"|(?:exact|true|correct|analytic(?:al)?|reference|want(?:ed)?|scipy|mpmath)(?: value| result| answer)?(?=:| =))\b"
    r"(?: (?:the|a|an|it|this|that|to|be|is|was|get|see|print|return|of|equal|exactly|about|all"
    r"|result|output|value|answer|shape|dtype|behaviou?r)\b)*"
    r"[ :=*`]{0,8}",
    re.IGNORECASE,
)
LEADS_TO_EXPECTED = re.compile(
    r"^\W{0,8}(?:expected|correct|desired)(?: \w+){0,2}\W{0,6}$|(?:should (?:be|\w+)|expect\w*(?: \w+){0,3}):\W*$",
    re.IGNORECASE,
)
# A number that goes on into other words is a count of something, not a value.
_ENDS_A_VALUE = re.compile(
    r"$|[`*)]|[.,;!]+(?: |$)| +(?:[-(<#]|but|and|not|instead|got|here|as|since|because|rather|which|for|like|while)"
)
_WISHED = re.compile(r"\b(?:should|expect\w*|must|ought)\b[^.;]*$", re.IGNORECASE)
_MOST = 8


def read_expectations(prose: Sequence[str], post: Sequence[Line], source: str) -> tuple[Expectation, ...]:
    found = [
        Expectation(value, comment, words=comment)
        for comment in comments.remarks(source).values()
        for value in _stated(comment)
    ]
    found += [
        Expectation(value, words=sentence[:300], in_place_of=_replaced(sentence))
        for sentence in prose
        for value in _stated(sentence)
    ]
    for number, line in enumerate(post):
        if len(line.text) < 200 and LEADS_TO_EXPECTED.search(line.text):
            found += _in_block(line.text, post[number + 1 : number + 60])
        elif line.is_log and re.match(r"\W{0,4}expected(?: \w+)?:", line.text, re.IGNORECASE):
            found += (Expectation(value, words=line.text[:300]) for value in _stated(line.text))
    first: dict[Expectation, Expectation] = {}
    for expectation in found:
        first.setdefault(replace(expectation, words=""), expectation)
    return tuple(first.values())[:_MOST]


def _in_block(heading: str, after: Sequence[Line]) -> Iterator[Expectation]:
    lines = [line for line in after if line.text.strip()]
    end = next((n for n, line in enumerate(lines) if line.is_log != lines[0].is_log), len(lines))
    for number, output in enumerate(read_output("\n".join(line.text for line in lines[:end]))):
        is_words = not lines[0].is_log and bool(output.label or number)
        if is_words or not output.data or output.label[:1] in (("Actual",), ("actual",)):
            return
        value = _literal(output.data[0].text) if len(output.data) == 1 else None
        if value:
            yield Expectation(value, label=output.label, words=f"{heading.strip()} {output.text}"[:300])


def _stated(sentence: str) -> Iterator[str]:
    for cue in STATES.finditer(sentence):
        # In "it should be 1 instead of 2", the second is what was seen.
        if cue[0].lower().startswith(("instead", "rather")) and _WISHED.search(sentence[: cue.start()]):
            continue
        if value := _literal(value_at(sentence[cue.end() :]) or ""):
            yield value


def _replaced(sentence: str) -> str | None:
    """The 2 in "2 instead of 3"."""
    before = re.match(r"(.*?)[`* ]+(?:instead of|rather than)\b", sentence)
    last = data_in(before[1])[-1:] if before else ()
    return _literal(last[0].text) if before and last and before[1].endswith(last[0].text) else None


def value_at(text: str) -> str | None:
    """The value with which the text starts."""
    first = next(iter(data_in(text[:4000])), None)
    if first is None or first.start:
        return None
    # A full stop after a whole number ends the sentence.
    is_whole = first.text[-1] in ")]" or first.text.endswith(".") or _ENDS_A_VALUE.match(text, len(first.text))
    return first.text if is_whole else None


def _literal(text: str) -> str | None:
    """Without a tensor's wrapping."""
    if re.fullmatch(r"-?inf|nan|torch\.\w+", text):
        return text
    tree = parses(re.sub(r"grad_fn=<\w+>|(?<=^\d)\.$", "", text))
    statement = tree.body[0] if tree and tree.body else None
    if not isinstance(statement, ast.Expr):
        return None
    value = statement.value
    node = value.args[0] if isinstance(value, ast.Call) and value.args else value
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return None
    return None if "..." in text else ast.unparse(node)
