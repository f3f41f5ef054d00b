"""What the headline leaves unanswered: a report's other programs and errors, its device, and unjudged output."""

from collections.abc import Callable
from difflib import SequenceMatcher

from packaging.version import Version

from reprobisect.case import Answer, Case
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.model import Basis, Environment, Outcome, Status, codec
from reprobisect.model.parts import ErrorAnswer, NewestOutput, Parts, ProgramAnswer
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.work import Work
from reprobisect.render import parts, reasons
from reprobisect.symptoms import quotes

Keep = Callable[[Answer], None]
_MOST_LINES = 500


def has_several(request: Request, case: Case) -> bool:
    report = request.report
    is_of_the_report = bool(report.programs) and not (request.settings.told or request.project)
    return is_of_the_report and (len(report.programs) > 1 or len(quotes.errors_in(report.claim)) > 1)


def answer_each(case: Case, work: Work, keep: Keep) -> Answer:
    report, headline = work.request.report, case.reproduction
    assert headline is not None
    programs: list[ProgramAnswer] = []
    seen_in: dict[str, int] = {}
    for program in sorted(report.programs, key=lambda program: program.number):
        if program.number == headline.program:
            answer = headline.status, headline.basis, headline.reason, True
        elif program.lacks_code and headline.status is not Status.CANNOT_RUN:
            continue  # Beside a program that runs, a fragment only illustrates the report.
        else:
            found = work.reproducer().answer_for(program)
            answer = found.status, found.basis, reasons.sentence(found.reason, work.home()), False
        programs.append(ProgramAnswer(program.number, program.line, *answer))
        seen_in = dict.fromkeys(map(str, work.reproducer().quoted_errors_of(program)), program.number) | seen_in
    quoted = dict.fromkeys(map(str, quotes.errors_in(report.claim)))
    each = Parts(tuple(programs), tuple(ErrorAnswer(error, seen_in.get(error)) for error in quoted))
    return Answer(codec.encode(each), tuple(parts.of_parts(each)))


def needs_hardware(request: Request, case: Case) -> bool:
    return case.reproduction is not None and case.reproduction.hardware is not None


def name_the_command(case: Case, work: Work, keep: Keep) -> Answer:
    assert case.reproduction is not None
    assert case.reproduction.hardware is not None
    return Answer(codec.encode(case.reproduction.hardware))  # The next step words it.


def is_undecided(request: Request, case: Case) -> bool:
    found = case.reproduction
    if found is None or found.script is None or request.project or not request.settings.tries_newest:
        return False
    return found.status is Status.NOT_REPRODUCED and found.basis is Basis.NONE and found.output is not None


def show_the_newest(case: Case, work: Work, keep: Keep) -> Answer | None:
    bench, home = work.bench, work.home()
    assert case.reproduction is not None
    assert case.reproduction.script is not None
    source = case.reproduction.script.text
    try:
        build = bench.environments.catalog.find(home.package, "latest")
        if not home.version or build.version <= Version(home.version):
            return None
        newest = bench.lease(build, work.start.needs())
    except (Unavailable, InstallFailed) as error:
        bench.note(f"the newest release was not tried: {error}")
        return None

    def run(environment: Environment) -> Outcome:
        return bench.runner.run(source, environment)

    before, again, after = bench.runner.each(run, [home, home, newest])
    changes = () if after.failure else _changes(*(o.stdout.splitlines()[:_MOST_LINES] for o in (before, again, after)))
    found = NewestOutput(newest.version, str(after.failure) if after.failure else None, changes)
    return Answer(codec.encode(found), tuple(parts.of_newest_output(found)))


def _changes(before: list[str], again: list[str], after: list[str]) -> tuple[tuple[str, str], ...]:
    """Without the lines that differ between two runs on one build, such as timings."""
    stretches = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    found: list[tuple[list[str], list[str]]] = []
    for kind, start, end, other_start, other_end in stretches:
        old, new = before[start:end], after[other_start:other_end]
        if kind != "equal":
            found += [([a], [b]) for a, b in zip(old, new, strict=True)] if len(old) == len(new) else [(old, new)]
    return tuple(("\n".join(old), "\n".join(new)) for old, new in found if set(old) <= set(again))
