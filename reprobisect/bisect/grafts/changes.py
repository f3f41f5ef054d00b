"""The units that differ between two builds, and what the runs on both show about each."""

import ast
import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from reprobisect.bisect.grafts.units import Key, Source, Tree, Unit

PROBE = "lines"
Lines = Mapping[str, frozenset[int]]
_FILES_A_FIX_MAY_SPARE = 5
_NO_EFFECT = ("annotation", "returns", "type_comment", "type_params", "ctx", "kind")
_ONLY_FOR_READERS = re.compile(r"__all__|__doc__|TYPE_CHECKING|add_docstr")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Trace(Struct, frozen=True):
    lines: Lines
    used_files: frozenset[str] = frozenset()
    """Those with code that ran other than in an import."""
    used_names: frozenset[str] = frozenset()
    """The globals and attributes that such code speaks of."""
    is_of_fork: bool = False
    """The imports came before it began."""

    def lines_of(self, file: str, on_import: range) -> frozenset[int]:
        """`on_import` are lines that any import of the file runs."""
        lines = self.lines.get(file, frozenset())
        return lines.union(on_import) if self.is_of_fork and on_import else lines


class Side(Struct, frozen=True):
    ran: Trace
    """In a run of the program."""
    always: Trace
    """In a run of a program that uses the same machinery, and has nothing to do with the bug."""

    def with_imports(self, whole: Trace) -> "Side":
        """Given a run in a new interpreter. What only that shows, the forks' worker had done for any program."""
        lines = {
            file: (seen - self.ran.lines.get(file, frozenset())) | self.always.lines.get(file, frozenset())
            for file, seen in whole.lines.items()
        }
        return Side(whole, Trace(lines))


class Change(Struct, frozen=True):
    key: Key
    text: str
    """The lines that only one side has, with their comments."""
    statements: int
    """How many differ."""
    ran: int
    """How many of those were run."""
    specific: int
    """How many of those only this program runs."""
    diverges: bool
    """The two runs take different ways through what the two versions share."""
    is_on_both: bool
    is_code: bool
    """A function, as against a statement that runs on import."""
    is_idle: bool
    """Only an import ran it, as it does for any program, and no code that ran later is near it or names it."""


def read_trace(notes: Iterable[Mapping[str, Any]], site: Path, is_of_fork: bool = False) -> Trace:
    lines, files = {}, set()
    names: set[str] = set()
    for note in notes:
        with contextlib.suppress(LookupError, TypeError, ValueError, OverflowError):
            names.update(map(str, note.get("names", ())))
            file = Path(note["file"]).relative_to(site)
            if ".." not in file.parts:
                lines[str(file)] = frozenset(map(int, note["lines"]))
                files.update([str(file)] if note["is_used"] else [])
    return Trace(lines, frozenset(files), frozenset(names), is_of_fork)


def goes_around(grafted: Trace, first: Side, second: Side) -> bool:
    """Whether a run leaves out much of what both builds do, as when a broken graft makes Dynamo fall back to eager."""
    shared = first.ran.used_files & second.ran.used_files
    return len(shared - grafted.used_files) > max(_FILES_A_FIX_MAY_SPARE, len(shared) // 10)


class Versions(NamedTuple):
    """A unit as each of two builds has it."""

    key: Key
    units: list[Unit | None]
    texts: list[str]


class Comparison(Struct, frozen=True):
    """Keeps the units that differ, since parsing torch's files again for other traces would take ten seconds."""

    first: Tree
    second: Tree
    _differing: dict[str, list[Versions]] = field(default_factory=dict)

    def changes(self, first: Side, second: Side) -> Iterator[Change]:
        """Those that either run touched."""
        for file in sorted({*first.ran.lines, *second.ran.lines}):
            if file not in self._differing:
                self._differing[file] = list(self._compare(file))
            yield from filter(None, (_change(versions, (first, second)) for versions in self._differing[file]))

    def _compare(self, file: str) -> Iterator[Versions]:
        if not file.endswith(".py") or self.first.read(file) == self.second.read(file):
            return
        # Not through the trees, which would keep thousands of whole syntax trees.
        sources = [Source.of(file, tree.read(file) or b"") for tree in (self.first, self.second)]
        for key in {**sources[0].units, **sources[1].units}:
            units = [source.units.get(key) for source in sources]
            texts = [source.text_of(unit.lines) if unit else "" for source, unit in zip(sources, units, strict=True)]
            if texts[0] != texts[1] and not _ONLY_FOR_READERS.search(key.name):
                yield Versions(key, units, texts)


def _change(versions: Versions, sides: tuple[Side, Side]) -> Change | None:
    key, units, texts = versions
    unit = next(filter(None, units))
    is_code = isinstance(unit.node, ast.FunctionDef | ast.AsyncFunctionDef)
    bodies = [_body(unit) if unit else range(0) for unit in units]
    on_import = [unit.lines if unit and not is_code else range(0) for unit in units]
    ran = [side.ran.lines_of(key.file, lines) for side, lines in zip(sides, on_import, strict=True)]
    always = [side.always.lines_of(key.file, lines) for side, lines in zip(sides, on_import, strict=True)]
    if unit.is_import or all(lines.isdisjoint(body) for lines, body in zip(ran, bodies, strict=True)):
        return None
    steps = [list(_steps(unit)) if unit else [] for unit in units]
    outlines = [[text for text, _ in side] for side in steps]
    matcher = difflib.SequenceMatcher(None, outlines[0], outlines[1], autojunk=False)
    differing: list[tuple[int, range]] = []
    diverges = False
    for tag, start, stop, other_start, other_stop in matcher.get_opcodes():
        own, other = steps[0][start:stop], steps[1][other_start:other_stop]
        if tag != "equal":
            differing += [(0, lines) for _, lines in own] + [(1, lines) for _, lines in other]
            continue
        for (_, first), (_, second) in zip(own, other, strict=True):
            reached = (not ran[0].isdisjoint(first), not ran[1].isdisjoint(second))
            always_reached = (not always[0].isdisjoint(first), not always[1].isdisjoint(second))
            if reached[0] != reached[1] and reached != always_reached:
                diverges = True
    if not differing:
        return None
    run = [(side, lines) for side, lines in differing if not ran[side].isdisjoint(lines)]
    lines = [set(text.split("\n")) for text in texts]
    specific = sum(always[side].isdisjoint(lines) for side, lines in run)
    return Change(
        key,
        "\n".join(sorted(lines[0] ^ lines[1])),
        len(differing),
        len(run),
        specific,
        diverges,
        all(not lines.isdisjoint(body) for lines, body in zip(ran, bodies, strict=True)),
        is_code,
        not (specific or diverges or any(_is_used(key, is_code, side.ran) for side in sides)),
    )


def _is_used(key: Key, is_code: bool, trace: Trace) -> bool:
    """A value may be read from any file. A row is read through its table, so what stands in brackets is left out."""
    name = re.split(r"[\[(]", key.name)[0].rpartition(".")[2]
    return key.file in trace.used_files or (not is_code and name in trace.used_names)


def _body(unit: Unit) -> range:
    """The lines that show that it was used. A function's head runs on import."""
    if isinstance(unit.node, ast.FunctionDef | ast.AsyncFunctionDef):
        return range(unit.node.body[0].lineno, unit.lines.stop)
    return range(1, unit.lines.stop) if unit.is_row else unit.lines


def _steps(unit: Unit) -> Iterator[tuple[str, range]]:
    """Each statement, or head of a block, without what has no effect: layout, comments, docstrings and annotations."""
    if unit.is_row or isinstance(unit.node, ast.ClassDef):
        yield _outline(unit.node), _body(unit)
        return
    pending = [unit.node]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        inner = [child for name in _BLOCKS for child in getattr(node, name, ())]
        first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
        head = range(first, max(first + 1, getattr(inner[0], "lineno", 0))) if inner else range(first, last + 1)
        yield _outline(node), _body(unit) if node is unit.node else head
        pending += reversed(inner)


def _outline(node: object, leaving_out: tuple[str, ...] = _BLOCKS) -> str:
    """`leaving_out` are fields of this node only: further in, `body` may be that of a lambda."""
    if isinstance(node, list):
        return ",".join(_outline(item, ()) for item in node)
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.AnnAssign) and node.value:
        node = ast.Assign([node.target], node.value, lineno=0)
    fields = (value for name, value in ast.iter_fields(node) if name not in _NO_EFFECT and name not in leaving_out)
    return f"{type(node).__name__}({','.join(_outline(value, ()) for value in fields)})"
