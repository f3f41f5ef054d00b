"""The controls on a script that somebody proposes for a report. It is easy to write one that only looks right."""

import re
from collections.abc import Callable

import libcst as cst

from reprobisect.model import COST_SIGNS, VALUE_SIGNS, Basis, Kind, Report, Sign, Verdict
from reprobisect.model.output import data_in
from reprobisect.model.reasons import Flaw
from reprobisect.oracle import messages
from reprobisect.reproduce import choosing
from reprobisect.rewrite import Parsed, checks, modes, names, origins
from reprobisect.rewrite.parsed import last_name, small, string
from reprobisect.symptoms import ENDINGS, Bug, Record
from reprobisect.symptoms.backing import Words, if_words
from reprobisect.symptoms.watching import FOR_SHOW, MAKES_INPUT

_TELLING_WORDS = 5
_CHECKS_FOR = frozenset({*VALUE_SIGNS, *COST_SIGNS, Sign.ACCEPTS, Sign.WARNS})
_SAY_NOTHING = frozenset({*FOR_SHOW, "print", "abs", "all", "any", "equal", "allclose", "assert_close", "manual_seed"})
_WITHOUT_THE_PACKAGE = """\
import importlib.machinery, sys, unittest.mock

class _Hollow:
    def find_spec(self, name, *_):
        return importlib.machinery.ModuleSpec(name, self) if name.split(".")[0] in {modules!r} else None
    def create_module(self, spec):
        return unittest.mock.MagicMock(__path__=[], __spec__=spec)
    def exec_module(self, module):
        pass

sys.meta_path.insert(0, _Hollow())
"""


def flaw_of(bug: Bug, record: Record, report: Report) -> Flaw | None:
    return next((flaw for flaw, has_it in _CONTROLS if has_it(bug, record, report)), None)


def _modules(record: Record) -> list[str]:
    """Those of the package under test. Torch's companions count as torch."""
    package = record.environment.package.replace("-", "_")
    imported = {module.partition(".")[0] for module in names.modules(record.program.source)}
    return sorted(module for module in imported if module.startswith(package))


def _lacks_the_package(bug: Bug, record: Record, report: Report) -> bool:
    return not _modules(record)


def _makes_its_own_error(bug: Bug, record: Record, report: Report) -> bool:
    """An error's words must come from the package, and not from the script by way of it."""
    failure, program = bug.failure, Parsed(bug.repro.source)
    if failure.kind is not Kind.EXCEPTION and not (failure.kind is Kind.MISMATCH and bug.basis is Basis.QUOTED_ERROR):
        return False
    statement = program.statement_at(bug.lines[-1]) if bug.lines else None
    if failure.kind is Kind.EXCEPTION and statement and isinstance(small(statement), cst.Raise):
        return True
    told = " ".join(messages.words(messages.gist(failure.message or ""))[:_TELLING_WORDS])
    texts = (node.value if isinstance(node, cst.FormattedStringText) else string(node) for node in _code(program))
    is_telling = len(told.split()) > 2 and (failure.kind is Kind.EXCEPTION or not _is_reporters_check(bug, report))
    return is_telling and told in " ".join(messages.words(" ".join(filter(None, texts))))


def _is_reporters_check(bug: Bug, report: Report) -> bool:
    return bool(bug.failure.statement) and bug.failure.statement in report.text


def _code(program: Parsed) -> list[cst.CSTNode]:
    """Without docstrings, which may well quote the error."""
    return [node for node in program.walk() if not isinstance(program.parent(node), cst.Expr)]


def _fails_without_the_package(bug: Bug, record: Record, report: Report) -> bool:
    is_comparison = bug.failure.kind is Kind.MISMATCH and bug.repro.output is None
    if is_comparison or bug.failure.effect:
        return False
    hollow = names.prepend(bug.repro.render(), _WITHOUT_THE_PACKAGE.format(modules=_modules(record)))
    return bug.oracle(record.runner).judge(hollow, loosely=True).verdict is Verdict.FAIL


def _is_of_another_kind(bug: Bug, record: Record, report: Report) -> bool:
    if bug.basis in (Basis.QUOTED_ERROR, Basis.SHOWN_OUTPUT):
        return False
    kind = bug.failure.kind
    signs = _CHECKS_FOR if kind is Kind.MISMATCH else {*ENDINGS[kind].claimed_by}
    signs |= {Sign.RAISES} if kind is Kind.CRASH or bug.failure.wrappers else set()
    return not choosing.backs(record, if_words(Words.LEAVE_IT_OPEN, *signs))


def _is_about_something_else(bug: Bug, record: Record, report: Report) -> bool:
    """Unless the package gives the quoted message, the failure must come of a call that the report names."""
    if record.told or (bug.basis is Basis.QUOTED_ERROR and bug.failure.kind is Kind.EXCEPTION):
        return False
    program = Parsed(bug.repro.source)
    statement = program.statement_at(bug.lines[-1]) if bug.lines and bug.repro.has_own_check else None
    is_a_check = statement is not None and checks.checked(statement) is not None
    used = _work_in(program, origins.leading_to(program, statement) if statement and is_a_check else [program.module])
    used |= {frame.function for frame in bug.failure.frames[:1]}
    named = set(re.findall(r"\w+", report.text.lower()))
    return not any(name.lower().strip("_") in named or name.lower() in named for name in used)


def _work_in(program: Parsed, nodes: list[cst.CSTNode]) -> set[str]:
    calls = (call for node in nodes for call in program.find(cst.Call, node))
    work = (call for call in calls if not MAKES_INPUT.fullmatch(program.dotted(call.func)))
    return (
        {last_name(call.func) for call in work}
        - _SAY_NOTHING
        - names.BUILTINS.difference(["compile", "sum", "max", "min"])
    )


def _expects_what_nobody_said(bug: Bug, record: Record, report: Report) -> bool:
    """Any result fails a check for a number that was made up. Eager, or the report, has to vouch for it."""
    program = Parsed(bug.repro.source)
    statement = program.statement_at(bug.lines[-1]) if bug.lines and bug.repro.has_own_check else None
    test = checks.checked(statement) if statement and bug.failure.kind is Kind.MISMATCH else None
    pair = checks.comparison_in(program, test) if test and not record.told else None
    if pair is None or (modes.find_sites(program) and record.run(bug.repro.in_eager(bug.lines)).clean):
        return False
    got, want = (origins.leading_to(program, side) for side in (pair.got, pair.want))
    constant, computed = (want, got) if _work_in(program, got) else (got, want)
    if _work_in(program, constant):
        return False
    atoms = (atom for datum in data_in(report.text[:200_000]) for atom in datum.atoms)
    reported = {abs(float(atom)) for atom in atoms if atom[-1] in "0123456789." and not atom.startswith("torch.")}
    return not _numbers(program, constant) <= reported | _numbers(program, computed)


def _numbers(program: Parsed, nodes: list[cst.CSTNode]) -> set[float]:
    """Without signs, and without indices."""
    found = (inner for node in nodes for inner in program.walk(node) if isinstance(inner, cst.Integer | cst.Float))
    return {number.evaluated_value for number in found if not program.enclosing(number, cst.Index)}


_CONTROLS: tuple[tuple[Flaw, Callable[[Bug, Record, Report], bool]], ...] = (
    (Flaw.LACKS_THE_PACKAGE, _lacks_the_package),
    (Flaw.MAKES_ITS_OWN_ERROR, _makes_its_own_error),
    (Flaw.ANOTHER_KIND, _is_of_another_kind),
    (Flaw.ANOTHER_SUBJECT, _is_about_something_else),
    (Flaw.MADE_UP_VALUE, _expects_what_nobody_said),
    (Flaw.FAILS_WITHOUT_THE_PACKAGE, _fails_without_the_package),
)
