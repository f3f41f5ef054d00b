"""Finding the blocks of Python in a thread. What is left over is the reporter's words and logs."""

import ast
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, field

from reprobisect.intake.code import magics, transcripts
from reprobisect.intake.code.indentation import reindent
from reprobisect.intake.code.patches import without_patches
from reprobisect.intake.code.statements import Logical, Scanner, parse_within_limits, straighten
from reprobisect.intake.code.typos import typo_at
from reprobisect.intake.reading.document import Line, Passage
from reprobisect.intake.repairs import syntax
from reprobisect.model import Gap, Missing
from reprobisect.model.copying import replace
from reprobisect.rewrite import parses

_OTHER_LANGUAGES = frozenset(
    """
    c cpp c++ cuda cu rust java js cmake diff patch yaml yml toml json output mlir ll
    """.split()
)
_TRACEBACK_START = re.compile(r"Traceback \(most recent call|^\s*File \"[^\"]+\", line \d|^Fatal Python error")
_TRACEBACK_END = re.compile(
    r"(?:\[\w+\]: *|E +)?(?:\w+\.)*[A-Z]\w*(?:Error|Exception|Unsupported|Failed|Interrupt|Exit)\w*(?::|$)"
)
# `In [1]: x = 1` is also a valid annotation.
_IPYTHON = re.compile(r"(?m)^(?:In|Out) ?\[\d*\]:")
_FRAME = re.compile(r'\s*File "')
_GLUED_PROMPT = re.compile(r"(?<=[)\]])\$ (?=python|pytest|\w+=)")
_FIELD = re.compile(r"\s+\w+: ?[\w.\[\], |]+(?:#.*)?")
_MAGIC = re.compile(r"\s*(?:!\w|%%?\w)")
_PRINTED_GRAPH = re.compile(r";  \w+ = (?:\w+ = ){0,50}None|: \"\w+\d+\[")


class Block(Struct, frozen=True):
    source: str
    line: int
    post: int
    lead_in: str
    """The words just before it."""
    fenced: bool
    repairs: tuple[str, ...] = ()
    in_session: bool = False
    gap: Gap | None = None
    is_a_command: bool = False
    """It was handed to `python`, so it is a whole program however little it does."""
    followed_by: list[Line] = field(default_factory=list)
    """The words and logs up to the next block."""


class Thread(Struct, frozen=True):
    blocks: list[Block] = field(default_factory=list)
    rest: list[Line] = field(default_factory=list)


def read_thread(passages: Iterable[Passage], originals: Mapping[str, str]) -> Thread:
    """`originals` holds, by their tidied text, the fences that must stay as they were written."""
    thread = Thread()
    for passage in passages:
        _PassageReader(thread, passage).read()
    thread.blocks[:] = [replace(block, source=originals.get(block.source, block.source)) for block in thread.blocks]
    return thread


class _PassageReader:
    def __init__(self, thread: Thread, passage: Passage) -> None:
        self._thread = thread
        self._passage = passage
        self._fenced = passage.label is not None
        lines = without_patches(passage) if self._fenced else passage.lines
        self._lines = [part for line in lines for part in (_GLUED_PROMPT.split(line, 1) if "$" in line else [line])]
        self._scanner = Scanner(self._lines)
        self._run: list[Logical] = []
        self._run_start = 0
        self._run_repairs: list[str] = []

    def read(self) -> None:
        if self._passage.label in _OTHER_LANGUAGES and not any(line.startswith("import ") for line in self._lines):
            self._leave(self._lines, is_log=True)
            return
        if not (self._fenced and self._take_whole()):
            number = 0
            while number < len(self._lines):
                number = self._step(number)
            self._end_run()

    def _take_whole(self) -> bool:
        """A fence that parses is taken as it is, but for output pasted at its end."""
        source = textwrap.dedent("\n".join(map(straighten, self._lines)))
        if older := syntax.in_older_syntax(source):
            self._add(older, 0, (syntax.OLDER_SYNTAX,), syntax.NEWER)
            return True
        tree = parse_within_limits(source)
        if tree is None or _IPYTHON.search(source):
            return False
        lines, end = source.split("\n"), len(self._lines)
        scanner = Scanner(lines)
        for node in reversed(tree.body):
            is_value = isinstance(node, ast.Expr) and re.fullmatch(r"[a-z_][\w.]*(?:\[.*\])?", lines[node.lineno - 1])
            if is_value or not isinstance(node, ast.Expr | ast.AnnAssign) or scanner.statement_at(node.lineno - 1):
                break
            end = node.lineno - 1
        if not any(scanner.statement_at(node.lineno - 1) for node in tree.body if node.lineno <= end):
            return False
        self._add("\n".join(lines[:end]), 0)
        self._leave(self._lines[end:], is_log=True)
        return True

    def _step(self, number: int) -> int:
        """Read what starts at this line, and say where the next thing starts."""
        line = self._lines[number]
        if entry := transcripts.entry_at(self._lines, number):
            self._end_run()
            if code := transcripts.as_script(entry[0]):
                self._add_to_session(code, number)
            elif code is None and self._thread.blocks:
                self._change_last(repairs=(f"left out line {self._passage.first_line + number}, which is not Python",))
            return entry[1]
        if _TRACEBACK_START.search(line[:300]):
            self._end_run()
            end = self._traceback_end(number)
            self._leave(self._lines[number:end], is_log=True)
            return end
        if not line.strip() or self._is_comment(line):
            if self._run:
                self._run.append(Logical((straighten(line),)))
            else:
                self._leave([line])
            return number + 1
        if self._run and _MAGIC.match(line):
            self._run += [Logical((text,)) for text in magics.timed(line)]
            return number + 1
        if statement := self._scanner.statement_at(number) or self._inner_statement(line):
            self._run_start = self._run_start if self._run else number
            self._run.append(statement)
            return number + len(statement.lines)
        typo = typo_at(self._scanner, number) if self._run and (self._fenced or self._run[-1].code) else None
        if typo and typo.mended:
            self._run.append(typo.mended)
            self._run_repairs.append(f"{typo.repair} on line {self._passage.first_line + number}")
            return number + 1
        self._end_run()
        if typo and self._thread.blocks:
            self._change_last(gap=Gap(Missing.CODE, f"has a syntax error on line {self._passage.first_line + number}"))
        command = transcripts.command_at(self._lines, number)
        if command and parse_within_limits(command[0]):
            self._leave([line[:200].partition(" -c ")[0]], is_log=True)
            self._add(command[0], number, is_a_command=True)
            return command[1]
        self._leave([line])
        return number + 1

    def _change_last(self, repairs: tuple[str, ...] = (), gap: Gap | None = None) -> None:
        last = self._thread.blocks.pop()
        self._thread.blocks.append(replace(last, repairs=last.repairs + repairs, gap=gap or last.gap))

    def _is_comment(self, line: str) -> bool:
        """Outside a fence, `# words` may be a heading, and `## words` is one."""
        return line.lstrip().startswith("#") and (self._fenced or not re.match(r"#{2,6} ", line))

    def _inner_statement(self, line: str) -> Logical | None:
        """Inside a body, a field or a bare name is code too."""
        last = next((statement for statement in reversed(self._run[-20:]) if not statement.is_comment), None)
        inside = last is not None and line.startswith(" ") and (last.opens_block or last.indent > self._run[0].indent)
        return Logical((line,)) if inside and (_FIELD.fullmatch(line) or parses(line.strip())) else None

    def _traceback_end(self, start: int) -> int:
        has_header = not _FRAME.match(self._lines[start])
        for number in range(start + 1, len(self._lines)):
            line = self._lines[number]
            if transcripts.PROMPT.match(line):
                return number
            if _TRACEBACK_END.match(line.lstrip()) and not _FRAME.match(self._lines[number - 1]):
                return number + 1
            after_gap = not self._lines[number - 1].strip()
            if after_gap and (line.startswith("import ") or not has_header):
                return number
        return len(self._lines)

    def _end_run(self) -> None:
        run, self._run = self._run, []
        repairs, self._run_repairs = tuple(self._run_repairs), []
        while run and (not run[-1].code or run[-1].opens_block or run[-1].code.startswith("@")):
            self._leave(run.pop().lines)
        if not run:
            return
        margin = run[0].indent
        as_written = _joined(statement.at(max(0, statement.indent - margin)) for statement in run)
        # Often only the first line loses its margin, when it is pasted after a space or selected from its first letter.
        but_first = _joined([run[0].at(0), Logical(tuple(textwrap.dedent(_joined(run[1:])).split("\n")))])
        if source := next((text for text in (as_written, but_first) if parse_within_limits(text)), None):
            self._add(source, self._run_start, repairs)
        elif parse_within_limits(source := _joined(reindent(run))):
            self._add(source, self._run_start, (*repairs, "restored the indentation"))
        else:
            self._leave([line for statement in run for line in statement.lines])

    def _add(
        self,
        source: str,
        number: int,
        repairs: tuple[str, ...] = (),
        gap: Gap | None = None,
        *,
        is_a_command: bool = False,
    ) -> None:
        is_graph = _PRINTED_GRAPH.search(source) and not re.search(r"(?m)^(?:import|from) ", source)
        is_fragment = not syntax.is_runnable(source)
        if is_graph or is_fragment:
            self._leave(source.split("\n"), is_log=True)
            return
        words = [line.text for line in self._thread.rest[-8:] if line.text and line.post == self._passage.post]
        if self._thread.blocks:
            since_last_block = sum(bool(line.text) for line in self._thread.blocks[-1].followed_by[-8:])
            words = words[-since_last_block:] if since_last_block else []
        lead_in = " ".join(text[-300:] for text in words[-2:])
        line = self._passage.first_line + number
        block = Block(source.strip("\n") + "\n", line, self._passage.post, lead_in, self._fenced, repairs, gap=gap)
        self._thread.blocks.append(replace(block, is_a_command=is_a_command))

    def _add_to_session(self, code: str, number: int) -> None:
        blocks = self._thread.blocks
        if blocks and blocks[-1].in_session and blocks[-1].source.rstrip().rpartition("\n")[2].startswith("@"):
            code = blocks.pop().source + code
        line = self._passage.first_line + number
        blocks.append(Block(code + "\n", line, self._passage.post, "", self._fenced, in_session=True))

    def _leave(self, lines: Sequence[str], is_log: bool = False) -> None:
        left = [Line(line, self._passage.post, is_log or self._fenced) for line in lines]
        self._thread.rest.extend(left)
        if self._thread.blocks and self._thread.blocks[-1].post == self._passage.post:
            self._thread.blocks[-1].followed_by.extend(left)


def _joined(statements: Iterable[Logical]) -> str:
    return "\n".join(line for statement in statements for line in statement.lines)
