"""The sentences for what a report holds besides its headline."""

from collections.abc import Iterator

from reprobisect.model import Basis, Status
from reprobisect.model.parts import NewestOutput, Parts, ProgramAnswer
from reprobisect.model.text import one_line

Remarks = Iterator[tuple[str, str]]

_MOST_CHANGES = 3
_STATUSES = {
    Status.REPRODUCED: "Reproduced",
    Status.NOT_REPRODUCED: "Not reproduced",
    Status.DIFFERENT_FAILURE: "A different failure",
    Status.CANNOT_RUN: "Cannot run",
}


def of_parts(parts: Parts) -> Remarks:
    for program in parts.programs:
        if not program.is_headline:
            yield f"Program {program.number}", _answer(program)
    headline = {program.number for program in parts.programs if program.is_headline}
    is_answered = len(parts.errors) < 2 or {error.seen_in for error in parts.errors} == headline
    for error in () if is_answered else parts.errors:
        answer = f"Program {error.seen_in} raises" if error.seen_in else "No run raised"
        yield "Quoted error", f"{answer} {one_line(error.error, 120)}"


def _answer(program: ProgramAnswer) -> str:
    if program.status is Status.REPRODUCED and program.basis is Basis.SHOWN_OUTPUT:
        return "It prints what the report shows."  # Which, beside the headline, may be the right output.
    is_open = program.status is Status.NOT_REPRODUCED and program.basis is Basis.NONE
    return f"{'Could not tell' if is_open else _STATUSES[program.status]}. {program.reason}"


def of_newest_output(newest: NewestOutput) -> Remarks:
    if newest.failure:
        yield "Newest", f"On {newest.version} it fails instead, with {one_line(newest.failure, 200)}"
    elif not newest.changes:
        yield "Newest", f"On {newest.version} it prints the same."
    for before, after in newest.changes[:_MOST_CHANGES]:
        now = f"prints `{one_line(after, 120)}`" if after else "prints nothing"
        yield (
            "Newest",
            f"On {newest.version} it {now}" + (f" in place of `{one_line(before, 120)}`." if before else " too."),
        )
