"""The whole of intake, in order."""

import ast
import re
from collections.abc import Collection
from dataclasses import replace

import libcst as cst

from reprobisect.intake.code.blocks import Line, read_thread
from reprobisect.intake.code.candidates import rank
from reprobisect.intake.code.statements import Scanner, parse_within_limits, straighten
from reprobisect.intake.reading.claims import read_claim
from reprobisect.intake.reading.document import passages
from reprobisect.intake.reading.files import to_text
from reprobisect.intake.repairs import calls, launch
from reprobisect.intake.repairs.handlers import without_swallowing
from reprobisect.intake.repairs.imports import add_missing_imports
from reprobisect.intake.repairs.stand_ins import stand_in_for_files
from reprobisect.model import Claim, Program, Report
from reprobisect.model.text import one_line
from reprobisect.rewrite import names

_ELIDED = re.compile(r"(?m)^\s*\.\.\.\s*(?:#.*)?$|\w\(\.\.\.\)|, \.\.\.\)|= \.\.\.\s*(?:#.*)?$")


def read_report(data: bytes, name: str, available: Collection[str] = ()) -> Report:
    """`available` names the files that the program will find beside it."""
    text = to_text(data, name)
    if script := _as_script(text):
        found, rest = [Program(script, origin="the whole file")], _words_of_script(script)
    else:
        thread = read_thread(passages(text))
        rest = thread.rest
        found = rank(thread.blocks, "\n".join(line.text for line in rest))
    heading = next((line.text for line in rest if re.search(r"\w", line.text)), "")
    title = "" if re.search(r"(?i)^\W*(describe the bug|bug|issue description)\W*$", heading[:80]) else heading
    title = one_line(title.lstrip("# "), 200)
    claim = read_claim(title, rest, found[0] if found else Program(""))
    programs = [mended for program in found for mended in _mend(program, claim, available)]
    unique = {program.source: program for program in reversed(programs)}
    ranked = tuple(unique[source] for source in dict.fromkeys(program.source for program in programs))
    return Report(name, title, text, ranked, claim, is_script=script is not None)


def _as_script(text: str) -> str | None:
    for source in (text, "\n".join(map(straighten, text.split("\n")))):
        if tree := parse_within_limits(source):
            scanner = Scanner(source.split("\n"))
            code = (node for node in tree.body if not isinstance(getattr(node, "value", None), ast.Constant))
            return source if any(scanner.statement_at(node.lineno - 1) for node in code) else None
    return None


def _words_of_script(source: str) -> list[Line]:
    """The docstring, any other string that stands alone, and the comments at the top."""
    strings = (node.value for node in ast.parse(source).body if isinstance(node, ast.Expr))
    texts = [node.value for node in strings if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    opening = re.match(r"(?:#[^\n]*\n|\n)*", source)
    comments = [line.lstrip("# ") for line in opening[0].split("\n") if not line.startswith("#!")] if opening else []
    return [Line(line, 0, line.startswith("  ")) for line in (*comments, *"\n".join(texts).split("\n"))]


def _mend(program: Program, claim: Claim, available: Collection[str]) -> list[Program]:
    try:
        program = add_missing_imports(program, mentions_audio="audio" in claim.text or "torchaudio" in claim.versions)
        program = calls.call_entry_point(calls.call_tests(program, claim.text))
        program = stand_in_for_files(program, available)
        program = launch.with_launcher(launch.with_variables(program, claim.variables), claim.processes)
        program = _note_gaps(program)
        return [program] if claim.should_raise else [*without_swallowing(program), program]
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError):
        return []  # Python reads a few things that libcst does not, and every later stage needs both.


def _note_gaps(program: Program) -> Program:
    if program.lacks:
        return program
    if missing := names.undefined(ast.parse(program.source)):
        return replace(
            program, lacks=f"uses {', '.join(f'`{name[:40]}`' for name in missing[:4])}, which the report never defines"
        )
    if idle := calls.never_called(program):
        return replace(program, lacks=f"only defines `{idle[:40]}`, and the report never calls it")
    if _ELIDED.search(program.source):
        return replace(program, lacks="has code left out (`...`)")
    return program
