"""The output that a report shows: in a block, after a prompt, in a comment, in a sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from reprobisect.intake.reading.document import Line
from reprobisect.intake.reading.expectations import LEADS_TO_EXPECTED, STATES, value_at
from reprobisect.model import Mark, Place, Shown
from reprobisect.model.output import data_in
from reprobisect.rewrite import comments

_WRONG = re.compile(
    r"\b(?:wrong|incorrect|bug\w*|bad|unexpected|actual|not (?:ok|correct|right|expected)|broken|why|oops|but got)\b"
    r"|[❌✗]|\(!\)|!!|\?\?|<--",
    re.IGNORECASE,
)
_RIGHT = re.compile(r"\b(?:correct(?:ly)?|ok|good|fine|as expected|works|right)\b|[✅✓]", re.IGNORECASE)
_RESULT = re.compile(
    r"(?:\b(?:get|gets|got|see|returns?|returned|gives?|gave|prints?|printed|outputs?|says|yields?|produces?|becomes"
    r"|(?:result|output|value|gradient|grad|shape|actual)s?(?: is| was| are)?)\b|[-=]>)[ :`*]{0,6}",
    re.IGNORECASE,
)
# Values in such a clause come from another library, build or input than the program's.
_ELSEWHERE = re.compile(
    r"\b(?:if|when|would|used to|previous\w*|before|older|earlier|correct\w*|eager|work\w*|fine)\b", re.IGNORECASE
)
_NOT_SEEN = re.compile(rf"{_ELSEWHERE.pattern}|should|expect|instead|ought|must|want|Error", re.IGNORECASE)
# In a comment, a value may also open it or follow a colon.
_BEFORE_A_VALUE_IN_COMMENT = re.compile(r"(?m)^\W*?(?=[-\w])|[:=,] +")
_WORDS_BEFORE_A_WISH = re.compile(r"(?:prints |gives |got )?(\S+?)[,;]? +\(?(?:but )?(?:expected|should be)\b")
_CLAUSE = re.compile(r";|\b(?:but|while|whereas|however|and)\b")
_PROMPTED = re.compile(r"^Out ?\[\d*\]: ?")
_STARTS_LIKE_OUTPUT = re.compile(
    r"\s*(?:[\w .()/-]{1,30}[:=] *)?(?:[\[(]*(?:tensor|torch\.Size|array)\(|[\[(]+ *[-\d])"
)
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")
_SET_OFF = re.compile(r"(`|\*\*)([^`*]{8,300}|(?<=`)[^`]{8,300})\1")
_LABELLED = re.compile(r"\w[\w ]*: |\w.*[|)] = ")
_MOST_LINES = 400


def in_blocks(following: Sequence[Line]) -> Iterator[Shown]:
    """`following` is what stands after a program's code. Blocks with no words between them are one."""
    lead_in = ""
    lines = [line for line in following[:_MOST_LINES] if line.text.strip()]
    for is_output, group in groupby(lines, _is_output):
        texts = [_PROMPTED.sub("", line.text).translate(_STRAIGHT) for line in group]
        if not is_output:
            lead_in = texts[-1][-200:]
            continue
        if _is_source(texts):
            continue
        mark = Mark.RIGHT if LEADS_TO_EXPECTED.search(lead_in) else _mark(lead_in, wrong=Mark.UNMARKED)
        yield Shown("\n".join(texts), Place.BLOCK, mark, lead_in)


def _is_source(lines: Sequence[str]) -> bool:
    """A piece of C++. The label of its fence would not tell, since logs get such labels too."""
    return 2 * sum(line.rstrip().endswith((";", "{")) for line in lines) > len(lines)


def _is_output(line: Line) -> bool:
    text = _PROMPTED.sub("", line.text).strip()
    return line.is_log or bool(_STARTS_LIKE_OUTPUT.match(text)) or value_at(text) == text


def _mark(words: str, wrong: Mark = Mark.WRONG) -> Mark:
    if _WRONG.search(words):
        return wrong
    return Mark.RIGHT if _RIGHT.search(words) else Mark.UNMARKED


def in_comments(source: str) -> Iterator[Shown]:
    remarks = comments.remarks(source).values()
    for comment in remarks:
        seen = _without_expectations(comment)
        mark = Mark.WRONG if seen != comment else _mark(comment)
        bracketed = [datum.text for datum in data_in(seen) if datum.text[-1] in ")]"]
        values = bracketed or _values_after(seen, _RESULT, _BEFORE_A_VALUE_IN_COMMENT)
        if not values and (words := _WORDS_BEFORE_A_WISH.match(comment)):
            yield Shown(words[1].strip("'\"`"), Place.COMMENT, Mark.WRONG, comment)
        elif values or mark is not Mark.UNMARKED:
            yield Shown("\n".join(values), Place.COMMENT, mark, comment)
    closing = comments.closing_comments(source)
    if closing.count("\n") or (closing and not any(closing in remark for remark in remarks)):
        yield Shown(closing, Place.BLOCK)


def in_sentences(sentences: Sequence[str], source: str) -> Iterator[Shown]:
    for sentence in sentences:
        for clause in _CLAUSE.split(_without_expectations(sentence)):
            if not _ELSEWHERE.search(clause):
                for value in _values_after(clause, _RESULT):
                    yield Shown(value, Place.SENTENCE, words=sentence[:300])
        for _, span in _SET_OFF.findall(sentence):
            if re.search(r"\w = \w|^%\w", span) and span not in source:  # A line of a printed graph.
                yield Shown(span, Place.SENTENCE, words=sentence[:300])
            elif _LABELLED.match(span) and data_in(span) and not _NOT_SEEN.search(sentence.partition(span)[0]):
                yield Shown(span, Place.BLOCK, words=sentence[:300])  # A whole line, with its label.


def _without_expectations(words: str) -> str:
    for cue in reversed([*STATES.finditer(words)]):
        if value := value_at(words[cue.end() :]):
            words = f"{words[: cue.start()]} ; {words[cue.end() + len(value) :]}"
    return words


def _values_after(words: str, *cues: re.Pattern[str]) -> list[str]:
    starts = sorted(found.end() for cue in cues for found in cue.finditer(words))
    values = (value_at(words[start:].partition("\n")[0]) for start in starts)
    return list(dict.fromkeys(filter(None, values)))
