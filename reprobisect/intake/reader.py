"""The whole of intake, in order."""

import ast
import re
from collections.abc import Collection, Sequence

import libcst as cst

from reprobisect.intake.code import literals
from reprobisect.intake.code.blocks import read_thread
from reprobisect.intake.code.candidates import Ranked, rank
from reprobisect.intake.code.statements import Scanner, parse_within_limits, straighten
from reprobisect.intake.reading import cues, shown
from reprobisect.intake.reading.claims import errors_in_comments, read_claim
from reprobisect.intake.reading.document import Line, passages
from reprobisect.intake.reading.files import normalized, to_source
from reprobisect.intake.repairs import calls, launch, rank_tests, syntax
from reprobisect.intake.repairs.imports import add_missing_imports
from reprobisect.intake.repairs.stand_ins import stand_in_for_files
from reprobisect.model import Claim, Gap, Missing, Program, Report, UserError
from reprobisect.model.copying import replace
from reprobisect.model.text import count, one_line
from reprobisect.rewrite import names

_ELIDED = re.compile(r"(?m)^\s*\.\.\.\s*(?:#.*)?$|\w\(\.\.\.\)|, \.\.\.\)|= \.\.\.\s*(?:#.*)?$")


def read_report(
    data: bytes | str,
    name: str,
    available: Collection[str] = (),
    block: int | None = None,
    package: str = "torch",
    proposal: str | None = None,
) -> Report:
    """`available` names the files that the program will find beside it.

    `block` is the user's choice of program, and `proposal` a script that takes the place of all the report's own.
    """
    written = to_source(data, name)
    text = normalized(written)
    if script := _as_script(text, written):
        found, rest = Ranked([script], []), _words_of_script(script.source)
    else:
        fences = () if written == text and written.isascii() else passages(written)
        originals = literals.originals("\n".join(fence.lines) for fence in fences if fence.label is not None)
        thread = read_thread(passages(text), originals)
        found, rest = rank(thread.blocks, "\n".join(line.text for line in thread.rest)), thread.rest
    if block is not None:
        found = _chosen(found, block, name)
    heading = next((line.text for line in rest if re.search(r"\w", line.text)), "")
    title = "" if re.search(r"(?i)^\W*(describe the bug|bug|issue description)\W*$", heading[:80]) else heading
    title = one_line(title.lstrip("# "), 200)
    claim = read_claim(title, rest, found.worthy[0] if found.worthy else Program(""), package)
    if proposal is not None:
        found = Ranked([Program(proposal, is_proposed=True)], [])
    worthy, others = (
        tuple(filter(None, (_mended(program, claim, rest, available) for program in programs)))
        for programs in (launch.with_ranks_joined(found.worthy), found.passed_over)
    )
    kept = written if script and script.source not in text else text
    return Report(name, title, kept, worthy, claim, script is not None, others, proposal)


def read_proposal(data: bytes, name: str) -> str:
    source = to_source(data, name)
    if not ((tree := parse_within_limits(source)) and tree.body):
        raise UserError(f"--program {name} is not a Python script; give a file that `python` can run")
    return source


def _chosen(found: Ranked, block: int, name: str) -> Ranked:
    programs = [*found.worthy, *found.passed_over]
    if not any(program.number == block for program in programs):
        raise UserError(
            f"--block {block} is not in {name}, which has {count(len(programs), 'program')}; "
            "`reprobisect extract --json` lists them"
        )
    chosen = [program for program in programs if program.number == block]
    return Ranked(chosen, [program for program in programs if program.number != block])


def _as_script(text: str, written: str) -> Program | None:
    exact = next(iter(literals.originals([written]).values()), text)
    older = syntax.in_older_syntax(text)
    for source in (exact, "\n".join(map(straighten, text.split("\n"))), *filter(None, [older])):
        if tree := parse_within_limits(source):
            scanner = Scanner(source.split("\n"))
            code = (node for node in tree.body if not isinstance(getattr(node, "value", None), ast.Constant))
            if not any(scanner.statement_at(node.lineno - 1) for node in code):
                return None
            return Program(source, (syntax.OLDER_SYNTAX,), gap=syntax.NEWER) if source is older else Program(source)
    return None


def _words_of_script(source: str) -> list[Line]:
    """The docstring, any other string that stands alone, and the comments at the top."""
    strings = (node.value for node in ast.parse(source).body if isinstance(node, ast.Expr))
    texts = [node.value for node in strings if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    opening = re.match(r"(?:#[^\n]*\n|\n)*", source)
    comments = [line.lstrip("# ") for line in opening[0].split("\n") if not line.startswith("#!")] if opening else []
    lines = (*comments, *normalized("\n".join(texts)).split("\n"))
    return [Line(line, 0, line.startswith("  ")) for line in lines]


def _mended(program: Program, claim: Claim, rest: Sequence[Line], available: Collection[str]) -> Program | None:
    own_post = [line for line in rest if line.post == program.post]
    prose = cues.sentences([line.text[:2000] for line in own_post if not line.is_log])
    output = [*(program.shown or shown.in_blocks(own_post if program.line is None else ()))]
    # What a proposal says of itself is no claim of the report's.
    output += [] if program.is_proposed else shown.in_comments(program.source)
    output += shown.in_sentences(prose, program.source)
    try:
        program = syntax.without_debugger(syntax.without_top_level_await(program))
        program = add_missing_imports(program, mentions_audio="audio" in claim.text or "torchaudio" in claim.versions)
        program, of_its_class = rank_tests.as_plain_test(program)
        program = calls.call_entry_point(calls.call_tests(program, claim.text))
        program = stand_in_for_files(program, available)
        program = launch.with_launch(launch.with_variables(program, claim.variables), of_its_class or claim.processes)
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError):
        return None  # Python reads a few things that libcst does not, and every later stage needs both.
    own = () if program.is_proposed else errors_in_comments(program.source, claim)
    return replace(program, shown=tuple(output), errors=own, gap=program.gap or _gap(program))


def _gap(program: Program) -> Gap | None:
    idle, is_elided = calls.never_called(program), bool(_ELIDED.search(program.source))
    if missing := names.undefined(ast.parse(program.source)):
        listed = ", ".join(f"`{name[:40]}`" for name in missing[:4])
        return Gap(
            Missing.CODE if idle or is_elided else Missing.NAMES, f"uses {listed}, which the report never defines"
        )
    if idle:
        return Gap(Missing.CODE, f"only defines `{idle[:40]}`, and the report never calls it")
    return Gap(Missing.CODE, "has code left out (`...`)") if is_elided else None
