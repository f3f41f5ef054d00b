"""Joining blocks into whole programs, and ranking those."""

import ast
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from reprobisect.intake.code.blocks import Block
from reprobisect.intake.reading.expectations import LEADS_TO_EXPECTED
from reprobisect.intake.reading.shown import in_blocks
from reprobisect.intake.repairs.imports import USUAL_IMPORTS
from reprobisect.model import Program
from reprobisect.rewrite import names, parses

MOST_PROGRAMS = 4
_MOST_LISTED = 12
_MOST_REPEATED = 200
_MOST_FORKS = 4 * MOST_PROGRAMS
"""How many programs may copy blocks of an earlier one. The bound keeps the time linear."""

# What a program scores. One that ends above zero is worth a run.
_BASE = 1  # With nothing for or against it, it is tried.
_RUNS = 6  # Definitions alone show no bug, so this counts most.
_HAS_IMPORTS = 2  # It was written to stand alone.
_SEEN_TO_FAIL = 2  # An error follows it, or a traceback quotes it.
_IN_FIRST_POST = 2  # The reporter's own, where later posts may be about something else.
_CALLED_A_REPRO = 1.5  # Words tell less than the code or a log does.
_LACKS_NAMES = -4  # It most likely ends in a NameError.
_QUOTES_SOURCE = -4  # A piece of the library, shown to explain the bug.
_IS_WORKAROUND = -14  # It is meant to pass, which outweighs all but a full score.

_WORKAROUND = re.compile(
    r"work[- ]?around|\binstead\b|\b(?:this|these|following|below|it|which) (?:\w+ )?(?:works|passes|runs fine|is fine)"
    r"|\bno error\b|\b(?:can|could) be (?:fixed|avoided|solved)|\bfix(?:ed|es)? (?:it|this|by|is)\b"
    r"|(?:proposed|possible|suggested) (?:fix|solution)|goes away"
    r"|\bfor (?:context|comparison|reference)\b|\bin contrast\b",
    re.IGNORECASE,
)
_CONTRAST = re.compile(
    r"\b(?:but|however|whereas|fails?|not work|doesn't work|breaks?|raises?|crash\w*)\b", re.IGNORECASE
)
_REPRO = re.compile(
    r"repro|minimal|minif|smaller|simpler|standalone|self-contained|test case|boiled down|reduced", re.IGNORECASE
)
_QUOTED_SOURCE = re.compile(r"Lines? \d+ (?:to \d+ )?in [0-9a-f]{7}|/blob/|\bsource code\b|\bimplementation\b")
_FAILURE = re.compile(r"Traceback \(|^\S{0,80}(?:Error|Exception)\b|Segmentation|core dumped")


class _Piece(Struct):
    block: Block
    binds: set[str]
    needs: set[str]
    """Without those that an import of ours would supply."""
    imports: set[str]
    defines: set[str]
    runs: bool
    statements: set[str]
    only_assigns: bool

    @property
    def is_workaround(self) -> bool:
        words = self.block.lead_in
        found = [*_WORKAROUND.finditer(words)]
        return bool(found) and (found[-1][0].lower().startswith("for ") or not _CONTRAST.search(words, found[-1].end()))

    @property
    def failed(self) -> bool:
        return any(_FAILURE.search(line.text[:200]) for line in self.block.followed_by[:300])


class _Chain(Struct):
    pieces: list[_Piece] = field(default_factory=list)
    binds: set[str] = field(default_factory=set)
    defines: set[str] = field(default_factory=set)
    needs: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    runs: bool = False

    @property
    def is_whole(self) -> bool:
        return self.runs and self.needs <= self.binds

    def add(self, piece: _Piece) -> None:
        self.needs |= piece.needs - self.binds
        self.binds |= piece.binds
        self.defines |= piece.defines
        self.imports |= piece.imports
        self.runs |= piece.runs
        self.pieces.append(piece)


class Ranked(Struct, frozen=True):
    worthy: list[Program]
    """The likeliest first."""
    passed_over: list[Program]


def rank(blocks: Sequence[Block], logs: str) -> Ranked:
    chains = list(_chains([piece for block in blocks if (piece := _piece(block))]))
    quoted = {line.strip(" -=>0123456789") for line in logs.split("\n") if 8 < len(line) < 400}
    first_post = min((chain.pieces[-1].block.post for chain in chains), default=0)
    scored = [
        (_score(chain, quoted, first_post), place, chain) for place, chain in enumerate(filter(_is_program, chains))
    ]
    best = sorted(scored, key=lambda entry: -entry[0])[:_MOST_LISTED]
    places = sorted(place for _, place, _ in best)
    worthy: dict[str, Program] = {}
    passed_over = []
    has_a_whole_one = False
    for score, place, chain in best:
        program = _program(chain, places.index(place) + 1)
        # A workaround or a stray quotation is only worth a run where there is nothing better.
        is_worthy = score > 0 or not worthy or (chain.is_whole and not has_a_whole_one)
        if is_worthy and len(worthy) < MOST_PROGRAMS and program.source not in worthy:
            worthy[program.source] = program
            has_a_whole_one |= chain.is_whole
        else:
            passed_over.append(program)
    return Ranked(list(worthy.values()), passed_over)


def _piece(block: Block) -> _Piece | None:
    tree = parses(block.source)
    if tree is None or not tree.body:
        return None
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    others = [
        node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)
    ]
    return _Piece(
        block,
        binds=names.bound(tree),
        needs=set(names.undefined(tree)) - USUAL_IMPORTS.keys(),
        imports={name for node in imports for name in names.bound(node)},
        defines={node.name for node in definitions},
        runs=any(isinstance(inner, ast.Call | ast.Assert) for node in others for inner in ast.walk(node))
        or any(_runs_by_itself(node) for node in definitions)
        or block.is_a_command,
        statements=set(map(ast.unparse, tree.body[:_MOST_REPEATED])),
        only_assigns=all(isinstance(node, ast.Assign) for node in tree.body),
    )


def _runs_by_itself(node: ast.FunctionDef | ast.ClassDef) -> bool:
    is_scripted = any("script" in ast.unparse(decorator) for decorator in node.decorator_list)
    takes_nothing = isinstance(node, ast.FunctionDef) and len(node.args.args) == len(node.args.defaults)
    return is_scripted or takes_nothing or "test" in node.name.lower()


def _chains(pieces: Sequence[_Piece]) -> Iterator[_Chain]:
    chain = _Chain()
    forks = 0
    for piece in pieces:
        if chain.pieces and _only_illustrates(piece, chain.pieces[-1]):
            continue
        if chain.pieces and not _continues(chain, piece):
            yield chain
            earlier, chain = chain, _Chain()
            # A later block may use names from the program before it.
            if piece.needs & earlier.binds and forks < _MOST_FORKS:
                forks += 1
                for needed in _needed(earlier, piece):
                    chain.add(needed)
        chain.add(piece)
    if chain.pieces:
        yield chain


def _only_illustrates(piece: _Piece, before: _Piece) -> bool:
    """It repeats lines to show what they should print, or it is another input for lines that have already run."""
    if piece.block.in_session:
        return False
    if LEADS_TO_EXPECTED.search(piece.block.lead_in):
        return piece.statements <= before.statements
    is_input = piece.only_assigns and before.runs and piece.binds <= before.binds
    return is_input and all(any(in_blocks(one.block.followed_by)) for one in (before, piece))


def _continues(chain: _Chain, piece: _Piece) -> bool:
    last = chain.pieces[-1]
    if piece.block.post != last.block.post or piece.is_workaround or (last.runs and last.failed):
        return False
    if piece.block.in_session and last.block.in_session:
        return not ("torch" in piece.imports and "torch" in chain.imports and chain.runs)
    if piece.needs & chain.binds or (piece.binds & chain.needs and not piece.runs):
        return True
    starts_afresh = bool(
        piece.imports & chain.imports or piece.defines & chain.defines or (piece.imports and not chain.imports)
    )
    return (
        not starts_afresh
        and not _QUOTED_SOURCE.search(piece.block.lead_in)
        and (not chain.runs or not piece.block.fenced)
        and not piece.needs
    )


def _needed(earlier: _Chain, piece: _Piece) -> list[_Piece]:
    """The earlier pieces that define what this one reads, without the statement at which they failed."""
    wanted, kept = set(piece.needs), []
    for other in reversed(earlier.pieces):
        if other.binds & wanted or other.imports:
            wanted = (wanted - other.binds) | other.needs
            kept.append(other)
    return kept[::-1]


def _is_program(chain: _Chain) -> bool:
    """Not a setting in a log, nor the one-liner that prints a version."""
    source = "".join(piece.block.source for piece in chain.pieces)
    statements = re.sub(
        r"(?m)^(?:import|from) [^;\n]*|print\([^\n]{0,80}(?:__version__|version\.|is_available)[^\n]*", "", source
    )
    does_something = bool(re.search(r"(?m)[\w)\]]\(|^assert ", statements))
    last = chain.pieces[-1]
    only_import = not statements.strip() and bool(chain.imports) and (last.failed or last.block.is_a_command)
    is_marked = any(piece.block.fenced or piece.block.in_session for piece in chain.pieces)
    looks_like_ours = bool(chain.imports) or bool(re.search(r"\b(?:torch\w*|nn|F)\.", source))
    has_names = "=" in source or bool(chain.needs) or (bool(chain.defines) and chain.runs)
    was_run = last.block.in_session and last.failed
    return only_import or (does_something and (looks_like_ours or was_run or (is_marked and has_names)))


def _score(chain: _Chain, quoted: set[str], first_post: int) -> float:
    last = chain.pieces[-1]
    lead_ins = " ".join(piece.block.lead_in for piece in chain.pieces[:20])
    in_traceback = any(line.strip() in quoted for piece in chain.pieces for line in piece.block.source.split("\n"))
    signs = [
        (_RUNS, chain.runs),
        (_HAS_IMPORTS, chain.imports),
        (_SEEN_TO_FAIL, last.failed or in_traceback),
        (_IN_FIRST_POST, last.block.post == first_post),
        (_CALLED_A_REPRO, _REPRO.search(lead_ins)),
        (_LACKS_NAMES, chain.needs - chain.binds),
        (_QUOTES_SOURCE, _QUOTED_SOURCE.search(lead_ins) and not chain.runs),
        (_IS_WORKAROUND, last.is_workaround or chain.pieces[0].is_workaround),
    ]
    return _BASE + sum(weight for weight, applies in signs if applies)


def _program(chain: _Chain, number: int) -> Program:
    # Definitions that the reporter gave after their use must come first.
    late = [piece for piece in chain.pieces[1:] if piece.binds & chain.needs and not piece.runs]
    blocks = [
        piece.block
        for piece in (*late, *(piece for piece in chain.pieces if not any(piece is other for other in late[:50])))
    ]
    source = "".join(
        ("" if block.in_session or not index else "\n") + block.source for index, block in enumerate(blocks)
    )
    repairs = list(dict.fromkeys(repair for block in blocks for repair in block.repairs))
    if any(block.in_session for block in blocks):
        repairs.insert(0, "turned the transcript into a script")
    elif len(blocks) > 1:
        repairs.insert(0, f"joined {len(blocks)} blocks of code")
    gap = next((block.gap for block in blocks if block.gap), None)
    shown = in_blocks([line for piece in chain.pieces for line in piece.block.followed_by])
    return Program(source, tuple(repairs), chain.pieces[0].block.line, blocks[-1].post, number, gap, tuple(shown))
