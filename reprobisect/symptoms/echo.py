"""The output that a report shows, held against the output of our run."""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto

import libcst as cst
from msgspec import Struct

from reprobisect.model import Mark, Place, Shown
from reprobisect.model.once import once
from reprobisect.model.output import Datum, OutputLine, data_in, read_output
from reprobisect.model.text import one_line
from reprobisect.rewrite import Parsed
from reprobisect.rewrite.parsed import last_name, string
from reprobisect.symptoms import quotes
from reprobisect.symptoms.record import Record

WARNING = re.compile(r"\b\w*Warning: +(.+)")
_NOTE = re.compile(r"(?<=\S)[ \t]{1,200}(?:# |<-+ |<=+ (?=[a-zA-Z])|←).*")
_FAR_LARGER = 100
_OUT_OF = re.compile(r"(?<=\d) ?(?:/|of|out of) ?\d+")
_A_GAP = re.compile(r"(?i)diff|\berr|mismatch|inconsisten")


class Fate(Enum):
    RECURS = auto()
    GONE = auto()
    UNCLEAR = auto()
    """It depends on chance, or the report shows two versions of it."""


class Piece(Struct, frozen=True):
    fate: Fate
    shown: str
    ours: str = ""
    node: cst.BaseExpression | None = None
    """The one expression behind it, if there is one."""
    is_marked_wrong: bool = False

    @property
    def change(self) -> str:
        now = f"prints `{one_line(self.ours, 100)}` in place of" if self.ours else "no longer prints"
        return f"{now} the report's `{one_line(self.shown, 100)}`"


class Echo(Struct, frozen=True):
    pieces: tuple[Piece, ...]
    is_to_the_end: bool = False
    """The report shows what the program prints last of all its work, and not merely in a remark on its code."""

    @property
    def gone(self) -> Piece | None:
        return next((piece for piece in reversed(self.pieces) if piece.fate is Fate.GONE), None)

    @property
    def dwindled(self) -> Piece | None:
        """One whose number is so much smaller here that neither chance nor another processor can be the reason."""
        return next((piece for piece in self.pieces if _size(piece.shown) > _FAR_LARGER * _size(piece.ours) > 0), None)

    @property
    def recurs(self) -> bool:
        """Any part of it could be the wrong one, so all must."""
        return bool(self.pieces) and all(piece.fate is Fate.RECURS for piece in self.pieces)


def _size(line: str) -> float:
    """That of its last number, or 0. In `3 / 20`, that is the 3."""
    with contextlib.suppress(IndexError, ValueError):
        return abs(float(data_in(_OUT_OF.sub("", line))[-1].atoms[-1]))
    return 0


@once
def echo_of(record: Record) -> Echo:
    """The report may show only what is right, so a comment that says "wrong" outranks the rest."""
    if not record.outcome().clean or not record.program.shown:
        return Echo(())
    remarks, in_blocks = [*_in_comments(record)], [*_in_blocks(record)]
    told = in_blocks if remarks or in_blocks else [*_in_sentences(record)]
    pieces = [*remarks, *told]
    return Echo(tuple([piece for piece in pieces if piece.is_marked_wrong] or pieces), _reach_the_end(record, told))


def _reach_the_end(record: Record, pieces: Sequence[Piece]) -> bool:
    if not record.lines() or not record.results():
        return False
    node, seen = list(record.results().items())[-1]
    if _has_work_after(record.parsed, node):
        return False
    last = (record.lines()[-1].text, seen.values[-1].shown)
    return any(piece.ours in text or text in piece.ours for piece in pieces if piece.ours for text in last if text)


def _has_work_after(program: Parsed, node: cst.CSTNode) -> bool:
    end = program.span(program.statement(node))[1]
    later = (call for call in program.find(cst.Call) if program.span(call)[0] >= end)
    own = {function.name.value for function in program.find(cst.FunctionDef) if node in program.walk(function)}
    return any(last_name(call.func) not in {"print", *own} for call in later)


def quoted_warning(record: Record) -> tuple[str, str | None]:
    """Its message and, if it has come again, a pattern for it. Of several, the one most spoken of counts."""
    words = record.claim.text.lower()
    messages = (warning.message for warning in record.claim.warnings)
    quoted = max(messages, key=lambda text: sum(map(words.count, re.findall(r"\w{6,}", text.lower())[:8])), default="")
    seen = WARNING.findall(record.outcome().stderr + record.outcome().stdout) if quoted else []
    same = next((message for message in seen if quotes.same_words(quoted, message)), None)
    return quoted, same and "Warning: +" + re.sub(r"\d+", r"\\d+", re.escape(same[:60].strip()).replace("\\ ", " "))


def _of(record: Record, place: Place) -> list[Shown]:
    return [shown for shown in record.program.shown if shown.place is place and shown.mark is not Mark.RIGHT]


def _are_comparable(ours: Datum, shown: Datum) -> bool:
    wrappers = [datum.text.partition("(")[0] for datum in (ours, shown)]
    if wrappers[0] == wrappers[1] or ours.text[0] == shown.text[0] == "[":
        return True
    kinds = [[atom.lstrip("+-")[:1].isdigit() or "n" in atom[:3] for atom in datum.atoms] for datum in (ours, shown)]
    return kinds[0] == kinds[1]


def _in_comments(record: Record) -> Iterator[Piece]:
    for shown in _of(record, Place.COMMENT):
        nodes = [node for node in record.results() if record.watched.remark(node) == shown.words]
        is_wrong = shown.mark is Mark.WRONG
        if is_wrong and shown.text and not data_in(shown.text):
            yield from _as_words(record, nodes, shown)
        pieces: list[Piece] = []
        for datum in data_in(shown.text):
            # Beside an assignment, bare numbers are mostly a note of its shape.
            meant = [
                n for n in nodes if is_wrong or datum.text[0].isalpha() or not record.parsed.enclosing(n, cst.Assign)
            ]
            pieces += filter(None, [_among(record, meant, datum, is_wrong)])
        yield from _unless_two_versions(pieces, sum(len(data_in(text)) for text in {piece.ours for piece in pieces}))


def _unless_two_versions(pieces: list[Piece], room: int) -> list[Piece]:
    """With more values than the program has room for, the report also tells of other inputs or builds, or the truth."""
    is_mixed = len(pieces) > room and len({piece.fate for piece in pieces}) > 1
    return [Piece(Fate.UNCLEAR, pieces[0].shown)] if is_mixed else pieces


def _as_words(record: Record, nodes: Sequence[cst.BaseExpression], shown: Shown) -> Iterator[Piece]:
    """Any word could be a mere remark. So it has only gone if another word of the comment has taken its place."""
    for node in nodes:
        ours = record.results()[node].first.shown
        if ours == shown.text:
            yield Piece(Fate.RECURS, shown.text, ours, node, is_marked_wrong=True)
        elif ours in re.split(r"[\s,;'\"`()]+", shown.words):
            yield Piece(Fate.GONE, shown.text, ours, node, is_marked_wrong=True)


def _among(record: Record, nodes: Sequence[cst.BaseExpression], shown: Datum, is_wrong: bool = False) -> Piece | None:
    texts = [(node, value.shown) for node in nodes for value in record.results()[node].values]
    held = [(node, text, datum) for node, text in texts for datum in data_in(text)[:8]]
    for node, text, datum in held:
        if datum.is_shown_by(shown):
            return Piece(Fate.RECURS, shown.text, text, node if record.results()[node].visits == 1 else None, is_wrong)
    for node, text, datum in held:
        if _are_comparable(datum, shown):
            return Piece(Fate.GONE if text in record.steady() else Fate.UNCLEAR, shown.text, text, node, is_wrong)
    return None


def _in_sentences(record: Record) -> Iterator[Piece]:
    pieces: list[Piece] = []
    for shown in _of(record, Place.SENTENCE):
        data = data_in(shown.text)
        if data and data[0].text == shown.text:
            pieces += filter(None, [_among(record, list(record.results()), data[0])])
        elif shown.text in record.outcome().stdout:
            pieces.append(Piece(Fate.RECURS, shown.text, shown.text))
        elif any(" = " in line.text for line in record.lines()):
            pieces.append(Piece(Fate.GONE, shown.text))
    yield from _unless_two_versions(pieces, len(record.results()))


def _in_blocks(record: Record) -> Iterator[Piece]:
    shown, ours = defaultdict(list), defaultdict(list)
    for line in (line for block in _of(record, Place.BLOCK) for line in _without_notes(record, block)):
        shown[line.label].append(line)
    for line in record.lines():
        ours[line.label].append(line)
    right = (block for block in record.program.shown if block.place is Place.BLOCK and block.mark is Mark.RIGHT)
    agreed = {line.text for block in right for line in read_output(block.text)}
    pieces: list[Piece] = []
    unprinted = [own for own in _own_labels(record) if not _is_printed(own, ours)]
    unmatched = [line for line in record.lines() if line.label not in shown]
    for label, lines in shown.items():
        if label in ours:
            pieces += _aligned(record, lines, ours[label])
        elif rewrapped := [line for line in unmatched if any(map(line.is_shown_by, lines))]:
            pieces += _aligned(record, lines, [line for line in unmatched if line.own_words == rewrapped[0].own_words])
        elif any(_is_printed(own, [label]) for own in unprinted):
            pieces.append(Piece(Fate.GONE, lines[0].text))
    pieces = [piece for piece in pieces if piece.shown not in agreed and not _is_beside_the_point(record, piece)]
    # Headings come on every build. Words alone count only where the program chooses between them.
    yield from (p for p in pieces if p.fate is not Fate.RECURS or data_in(p.ours) or _is_a_choice(record, p.ours))


def _without_notes(record: Record, block: Shown) -> list[OutputLine]:
    """People point at a line of output with an arrow or a comment."""
    return read_output(block.text if _NOTE.search(record.outcome().stdout) else _NOTE.sub("", block.text))


def _aligned(record: Record, shown: Sequence[OutputLine], ours: Sequence[OutputLine]) -> Iterator[Piece]:
    """Lines with one label: in order if there are as many, else wherever they fit."""
    pieces = []
    for index, line in enumerate(shown):
        rivals = [ours[index]] if len(shown) == len(ours) else ours
        if same := next((rival for rival in rivals if rival.is_shown_by(line)), None):
            pieces.append(Piece(Fate.RECURS, line.text, same.text, _behind(record, same)))
        elif rivals := [r for r in rivals if line.label or all(map(_are_comparable, r.data, line.data))]:
            is_alike = _only_last_digits(rivals[0], line) or _is_a_like_gap(rivals[0], line)
            is_steady = all(rival.text in record.steady() for rival in rivals) and not is_alike
            pieces.append(Piece(Fate.GONE if is_steady else Fate.UNCLEAR, line.text, rivals[0].text))
    yield from _unless_two_versions(pieces, len(ours))


def _is_a_like_gap(ours: OutputLine, shown: OutputLine) -> bool:
    """How far two results are apart varies with the build. The gap has only gone once it is far smaller."""
    return bool(_A_GAP.search(" ".join(shown.label))) and 0 < _size(shown.text) < _FAR_LARGER * _size(ours.text)


def _only_last_digits(ours: OutputLine, shown: OutputLine) -> bool:
    """Another processor rounds another way."""
    sides = [[atom for datum in line.data for atom in datum.atoms] for line in (ours, shown)]
    pairs = [pair for pair in zip(*sides, strict=False) if pair[0] != pair[1]]
    are_numbers = all(re.fullmatch(r"-?\d+\.\d+(?:e[-+]?\d+)?", atom) for pair in pairs for atom in pair)
    if len(sides[0]) != len(sides[1]) or not pairs or not are_numbers:
        return False
    return all(math.isclose(float(first), float(second), rel_tol=1e-5) for first, second in pairs)


def _behind(record: Record, line: OutputLine) -> cst.BaseExpression | None:
    nodes = [
        node
        for node, seen in record.results().items()
        if seen.visits == 1
        and seen.first.shown in (line.text, *(datum.text for datum in line.data[: len(line.data) == 1]))
    ]
    return nodes[0] if len(nodes) == 1 else None


def _is_beside_the_point(record: Record, piece: Piece) -> bool:
    """It repeats an input, or names the machine."""
    printed = {node: seen.first.shown for node in record.watched.printed if (seen := record.seen().get(node))}
    results = [text for node, text in printed.items() if text and node in record.results()]
    others = [text for node, text in printed.items() if text and node not in record.results()]
    rest = piece.ours
    for text in sorted(others, key=len, reverse=True):
        rest = rest.replace(text, " ")
    return rest != piece.ours and not any(text in rest for text in results)


def _texts(record: Record) -> Iterator[tuple[cst.CSTNode, tuple[str, ...]]]:
    for node in record.parsed.walk():
        text = node.value if isinstance(node, cst.FormattedStringText) else string(node)
        yield from ((node, line.label) for line in read_output(text or "") if line.label)


def _own_labels(record: Record) -> set[tuple[str, ...]]:
    return {label for node, label in _texts(record) if _is_in_a_branch(record, node)}


def _is_printed(opening: tuple[str, ...], labels: Iterable[tuple[str, ...]]) -> bool:
    return any(label[: len(opening)] == opening for label in labels)


def _is_a_choice(record: Record, text: str) -> bool:
    label = read_output(text)[0].label
    own = [node for node, words in _texts(record) if words == label]
    return not own or any(_is_in_a_branch(record, node) for node in own)


def _is_in_a_branch(record: Record, node: cst.CSTNode) -> bool:
    branches = (outer for outer in record.parsed.ancestors(node) if isinstance(outer, cst.If | cst.IfExp | cst.Try))
    return any(isinstance(outer, cst.Try) or "__name__" not in record.parsed.text(outer.test) for outer in branches)
