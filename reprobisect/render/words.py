"""The sentences that the screen and the Markdown report share."""

from collections.abc import Iterator, Sequence

from reprobisect.model import (
    Basis,
    Boundary,
    Cell,
    Commit,
    Containment,
    Duplicate,
    Kind,
    Minimized,
    Result,
    Status,
    Verdict,
    Withheld,
)
from reprobisect.model.exit_guard import without_exit_guard
from reprobisect.model.handover import Action, Fix, FixKind, Step
from reprobisect.model.text import count

_HEADLINES = {
    Status.REPRODUCED: "Reproduced",
    Status.NOT_REPRODUCED: "Not reproduced",
    Status.DIFFERENT_FAILURE: "A different failure",
    Status.CANNOT_RUN: "Cannot run",
    Status.NO_CODE: "No code",
}
_BASES = {
    Basis.USER: "The run was compared with a description of the bug that was given along with the report.",
    Basis.QUOTED_ERROR: "The run was compared with the error, signal or warning that the report quotes.",
    Basis.SHOWN_OUTPUT: "The run was compared with the output that the report shows.",
    Basis.STATED_VALUE: "The run was compared with what the report says should happen.",
    Basis.OWN_CHECK: "The program was judged by its own check, or by how it ended.",
    Basis.CONTROL: "The run was compared with the same calls in eager mode, in float64 or on plain tensors.",
    Basis.MEASURED: "The program was judged by measuring it.",
}
_WITHHELD = {
    Withheld.SECRET: "it may hold a secret",
    Withheld.UNPROVEN: "minimizing has not shown what the failure needs of it",
    Withheld.LARGE: "it is too large to copy",
}
_MOST_NAMED = 4
LEGEND = "fail: this bug; other: something else; skip: could not be tried"


def title(result: Result) -> str:
    """A bare script has no title of its own, so what it did stands in."""
    return result.title or str(result.failure or result.claimed or result.reason)


def twin(duplicate: Duplicate) -> str:
    return f"{duplicate.id} ({duplicate.title}): {duplicate.why}"


def could_not_tell(result: Result) -> bool:
    return result.status is Status.NOT_REPRODUCED and result.basis is Basis.NONE


def next_step(action: Action) -> tuple[str, str]:
    """A heading, and what follows it."""
    owner = f" It belongs with `{action.owner}`." if action.owner else ""
    return f"Next step: {action.summary}.", f"{action.reason}{owner}"


def how_it_was_judged(result: Result) -> str | None:
    return _BASES.get(result.basis) if result.basis and not result.expected else None


def how_to_overrule(result: Result) -> str | None:
    if result.expected:
        return "If it is a bug all the same, say what it is with `--bug`."
    return result.settle and f"If this run shows the bug, say so with `{result.settle}`."


def unasked(result: Result) -> str | None:
    """What the reporter could add, unless the next step has said that."""
    return None if result.action and result.action.name is Step.ASK_REPORTER else result.ask


def needs_hardware(result: Result) -> bool:
    return result.action is not None and result.action.name is Step.NEEDS_HARDWARE


def is_for_other_hardware(result: Result) -> bool:
    """Whether its program is the one to run there, and not the one that was tried here."""
    return result.action is not None and result.action.command is not None


def headline(result: Result) -> str:
    has_no_verdict = result.stopped and result.status is Status.CANNOT_RUN and result.program is None
    if result.explanation:
        return "Expected behaviour"
    if could_not_tell(result):
        return "Could not tell"
    if needs_hardware(result):
        return "Needs other hardware"
    return "Unfinished" if has_no_verdict else _HEADLINES[result.status]


def matrix_heading(result: Result) -> str:
    if needs_hardware(result):
        return "What ran without that hardware, which says nothing about the bug"
    return "Where it happens" if result.status is Status.REPRODUCED else "The modes that were tried"


def matrix_rows(cells: Sequence[Cell]) -> Iterator[tuple[str, Verdict | None, Verdict | None, str]]:
    """For each mode: the verdicts on cpu and cuda, and what is worth saying about them."""
    for mode in dict.fromkeys(cell.mode for cell in cells):
        row = {cell.device: cell for cell in cells if cell.mode == mode}
        telling = [
            cell
            for cell in row.values()
            if cell.verdict is not Verdict.FAIL and (cell.source or cell.device == "cpu" or len(row) == 1)
        ]
        details = ["as reported" for cell in row.values() if cell.as_reported]
        cpu, cuda = (row[device].verdict if device in row else None for device in ("cpu", "cuda"))
        yield mode, cpu, cuda, "; ".join(dict.fromkeys([*details, *(cell.detail for cell in telling if cell.detail)]))


def matrix_legend(cells: Sequence[Cell]) -> str:
    no_gpu = any(cell.lacks_gpu for cell in cells)
    return LEGEND + (" (cuda needs an NVIDIA GPU)" if no_gpu else "")


def program_heading(result: Result) -> str:
    if is_for_other_hardware(result):
        return "The program to run there, as attempt.py"
    small = result.minimized
    return "Minimized program" if small and small.tokens_after < small.tokens_before else "Program"


def shrinking(small: Minimized) -> str:
    runs = count(small.runs, "run") + ("" if small.complete else ", stopped early")
    if small.tokens_after >= small.tokens_before:
        return f"no smaller one was found in {runs}"
    return f"{small.tokens_before:,} → {count(small.tokens_after, 'token')} in {runs}"


def program_body(result: Result) -> str:
    """Without the header of a repro, whose build and failure the verdict has just named."""
    needs_its_advice = result.failure and result.failure.effect and result.failure.effect.needs_two_builds
    skipped = 0 if needs_its_advice else result.program_header_lines
    return without_exit_guard("\n".join((result.program or "").split("\n")[skipped:]))


def about_the_small_program(result: Result) -> Iterator[str]:
    if small := result.minimized:
        if small.failure and small.failure != str(result.failure):
            yield f"It fails with `{small.failure.replace('`', chr(39))}`."
        if small.controls or small.tokens_after < small.tokens_before:
            yield _controls(result, small)


def _controls(result: Result, small: Minimized) -> str:
    if small.controls:
        does = "gives another output" if result.failure and result.failure.wrong_output else "passes"
        return f"Like the whole program, it {does} {' and '.join(small.controls)}."
    if result.failure and result.failure.effect:
        return "It keeps most of the measured effect."
    if result.failure and result.failure.kind is Kind.MISMATCH:
        return "It was only changed in ways that keep the report's expected result true."
    return "It fails in the same way as the whole program."


def newest(result: Result) -> str | None:
    if result.newest is None or (result.bisect and result.newest in result.bisect.builds):
        return None
    says = {
        Verdict.FAIL: "does the same" if result.explanation else "still fails",
        Verdict.PASS: "passes",
        Verdict.OTHER: "fails differently",
        Verdict.SKIP: "cannot be tried",
    }
    does = result.newest.detail if result.newest.is_changed else says[result.newest.verdict]
    return f"On the newest build tried, {result.newest.label}, it {does}."


def boundaries(result: Result) -> list[tuple[str, Boundary]]:
    return [("Appeared", result.bisect.introduced), ("Went away", result.bisect.fixed)] if result.bisect else []


def about_the_fix(fix: Fix, package: str) -> str:
    source = f"commit {fix.taken_from[:12]}" if fix.is_a_commit else f"{package} {fix.taken_from}"
    passes = f"With it, the program passes on {package} {fix.applies_to}."
    if fix.kind is FixKind.BACKPORT and fix.is_a_commit:
        return f"`fix.diff` is a backport of {source}. {passes}"
    if fix.kind is FixKind.BACKPORT:
        return (
            f"`fix.diff` is a backport of just that code from {source}. {passes} "
            "The whole fix may change more, which other programs may need."
        )
    does = f"undoes {source}" if fix.is_a_commit else f"puts back the code of {source}"
    return (
        f"`fix.diff` is a revert: it {does}. {passes} "
        "It also undoes whatever that change was made for, so a proper fix may look different."
    )


def commit_line(commit: Commit) -> str:
    number = (
        f" (pull request {commit.pull_request})"
        if commit.pull_request and f"#{commit.pull_request}" not in commit.subject
        else ""
    )
    reverted = f", reverted by {commit.reverted_by[:12]}" if commit.reverted_by else ""
    return f"{commit.hash[:12]} {commit.subject}{number}{reverted}"


def remarks(result: Result) -> Iterator[tuple[str, str]]:
    if result.stopped:
        yield "Stopped early", f"{result.stopped}; this is what was known by then"
    if result.repairs:
        yield "Repairs for the run here" if is_for_other_hardware(result) else "Repairs", "; ".join(result.repairs)
    folder = result.program_folder
    if folder and not folder.files and not result.program_borrowed:
        yield "Needs", f"the project where it lies, since {folder.why}"
    elif folder:
        yield "Needs", f"the folder {folder.name} beside it ({count(len(folder.files), 'file')}), since {folder.why}"
    for why, reason in _WITHHELD.items():
        if files := [f"`{file.path}`" for file in result.program_borrowed if file.why is why]:
            rest = f" and {count(len(files[_MOST_NAMED:]), 'more file')}" if files[_MOST_NAMED:] else ""
            yield "Needs", f"{', '.join(files[:_MOST_NAMED])}{rest}, left in the project since {reason}"
    if test := result.upstream_test:
        passes = f"passes on {test.passes_on}" if test.passes_on else "no build is known on which it passes"
        yield (
            "Test",
            f"`test_upstream.py` fails on {test.fails_on}, and {passes}; it probably belongs in {test.belongs_in}",
        )
    if result.containment is Containment.LANDLOCK:
        yield "Sandbox", "Landlock and seccomp, since bubblewrap does not work on that machine"
    for note in result.notes:
        yield "Note", note
    for duplicate in result.duplicates:
        yield "Looks like", twin(duplicate)
