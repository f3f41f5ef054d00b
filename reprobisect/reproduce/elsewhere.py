"""The reporter's own program with a check, for somebody who has the device. It cannot be tried here."""

import re
from collections.abc import Callable

import libcst as cst
from msgspec import Struct
from msgspec.structs import astuple

from reprobisect.model import Claim, Mark, Mode, Place, Program
from reprobisect.model.copying import replace
from reprobisect.model.hardware import Check
from reprobisect.model.output import read_output
from reprobisect.rewrite import InMode, OutputCheck, Parsed, Repro, checks, handlers, modes, names
from reprobisect.symptoms import quotes
from reprobisect.symptoms.watching import Watched

_MOST_LINES = 12


class Checked(Struct, frozen=True):
    repro: Repro
    check: Check


def with_a_check(program: Program, claim: Claim) -> Checked:
    made = ((make(program, claim), check) for check, make in _CHECKS)
    return next((Checked(repro, check) for repro, check in made if repro), Checked(Repro(program.source), Check.NONE))


def _raising(program: Program, claim: Claim) -> Repro | None:
    errors, parsed = quotes.errors_in(claim), Parsed(program.source)
    if not errors:
        return Repro(program.source) if claim.signal else None
    hiding = [attempt for attempt in handlers.attempts(parsed) if handlers.reports(parsed, attempt)]
    if len(hiding) > 1:  # One of them may hold the error that is meant to come.
        words = re.escape(errors[-1].message.partition("\n")[0][:40]).replace("\\ ", " ")
        return Repro(program.source, output=OutputCheck((words,)))
    return Repro(handlers.without(parsed, hiding))


def _with_its_own(program: Program, claim: Claim) -> Repro | None:
    parsed = Parsed(program.source)
    own = (node for node in checks.all_checks(parsed) if "is_available" not in parsed.text(node))
    return Repro(program.source) if any(map(checks.checked, own)) else None


def _comparing(program: Program, claim: Claim) -> Repro | None:
    parsed = Parsed(program.source)
    pairs = [(node, pair) for node in Watched(parsed).printed if (pair := checks.comparison_in(parsed, node))]
    if not pairs or not all(
        isinstance(side, cst.Name) or ".cpu()" in parsed.text(side) for side in astuple(pairs[-1][1])
    ):
        return None
    node, pair = pairs[-1]
    line = f"torch.testing.assert_close({parsed.text(pair.got)}, {parsed.text(pair.want)}, check_device=False)"
    return Repro(names.with_import(parsed.edited([parsed.after(parsed.statement(node), line)]), "torch"))


def _showing(program: Program, claim: Claim) -> Repro | None:
    """Digits that come of random inputs would not come again."""
    blocks = (shown.text for shown in program.shown if shown.place is Place.BLOCK and shown.mark is not Mark.RIGHT)
    lines = [line.text for block in blocks for line in read_output(block) if line.data]
    printed = [line for line in lines if not re.search(r"\d\.\d+\.\d", line)][-_MOST_LINES:]
    if not printed or not Watched(Parsed(program.source)).printed or "rand" in program.source:
        return None
    patterns = (r"\s+".join(map(re.escape, line.partition("#")[0].split())) for line in printed)
    return Repro(program.source, output=OutputCheck(tuple(patterns)))


def _against_eager(program: Program, claim: Claim) -> Repro | None:
    mode = modes.reported_mode(Parsed(program.source))
    is_followed = mode in (Mode.COMPILE, Mode.SCRIPT, Mode.EXPORT)
    return replace(Repro(program.source), in_mode=InMode(mode)) if is_followed else None


_CHECKS: tuple[tuple[Check, Callable[[Program, Claim], Repro | None]], ...] = (
    (Check.QUOTED_ERROR, _raising),
    (Check.OWN, _with_its_own),
    (Check.COMPARISON, _comparing),
    (Check.EAGER, _against_eager),
    (Check.SHOWN_OUTPUT, _showing),
)
