"""Asking each symptom, strongest evidence first, what it sees in a record."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from reprobisect.model import Basis, Failure, Kind
from reprobisect.model.copying import replace
from reprobisect.reproduce import choosing
from reprobisect.rewrite import modes
from reprobisect.symptoms import SYMPTOMS, Absence, Bug, Record, Rule, Sighting, Symptom
from reprobisect.symptoms.echo import echo_of

# With part of the program or its data missing, only these can still vouch for a failure.
_ENOUGH_FOR_A_PART = (Basis.USER, Basis.QUOTED_ERROR, Basis.CONTROL)
_COMPILERS = ("_dynamo", "_inductor", "export", "_export", "jit", "fx", "onnx", "_higher_order_ops")

Found = tuple[Symptom, Sighting | Absence]


class Seen(Struct, frozen=True):
    bug: Bug
    sighting: Sighting


class Ruling(Struct, frozen=True):
    seen: Seen | None
    absences: tuple[Absence, ...]
    tried: tuple[str, ...]
    obstacle: Failure | None = None
    """What kept the user's own check from running."""
    dismissed: Bug | None = None


def judge(record: Record, with_last_resorts: bool = True, kinds: Sequence[Symptom] = SYMPTOMS) -> Ruling:
    absences: list[Absence] = []
    tried: list[str] = []
    in_eager_too: Seen | None = None
    only_rounding: Seen | None = None
    for symptom, evidence in _evidence(record, with_last_resorts, kinds):
        # A weaker rule would see the same difference again, and take it for more.
        if only_rounding and not (isinstance(evidence, Sighting) and evidence.is_beyond_rounding):
            continue
        if isinstance(evidence, Absence):
            absences.append(replace(evidence, basis=Basis.USER) if record.told else evidence)
            if evidence.closes:
                return Ruling(None, (absences[-1],), tuple(tried))
            continue
        if not (record.program.is_whole or record.told or evidence.basis in _ENOUGH_FOR_A_PART):
            continue
        failure = (evidence.outcome or record.run(evidence.repro)).failure
        if record.told and failure and record.is_an_obstacle(failure):
            return Ruling(None, (), tuple(tried), failure)
        if failure is None or not symptom.explains(failure):
            tried.append(f"{evidence.repairs[-1]}, which {f'ended in {failure}' if failure else 'held'}")
            continue
        if _may_come_of_the_move(record, evidence, failure):
            tried.append(f"saw {failure}, which the move to the CPU may have caused")
            return Ruling(None, (), tuple(tried))
        failure = replace(failure, wrong_output=evidence.wrong_output)
        seen = Seen(Bug(evidence.repro, symptom.keeps, _basis(record, evidence), failure, record.environment), evidence)
        if evidence.rounding:
            only_rounding = seen
            continue
        if not _stays_in_eager(record, seen.bug):
            return Ruling(seen, (), tuple(tried))
        tried.append(f"ran it in eager, where it also ends in {failure}")
        absences.append(Absence(Basis.CONTROL, f"ends in {failure} in eager too, so that is no fault of {record.mode}"))
        in_eager_too = in_eager_too or seen
    if only_rounding and (piece := echo_of(record).dwindled):
        return Ruling(None, (Absence(Basis.SHOWN_OUTPUT, f"{piece.change}, and that is only rounding"),), tuple(tried))
    if only_rounding:
        return Ruling(only_rounding, (), tuple(tried))
    if in_eager_too and not choosing.blames_the_compiler(record.claim):
        return Ruling(in_eager_too, (), tuple(tried))
    absences.sort(key=lambda absence: absence.basis.rank)
    return Ruling(None, tuple(absences), tuple(tried), dismissed=in_eager_too.bug if in_eager_too else None)


def measure(record: Record) -> Ruling:
    """A measurement brings its own failure, which no single run could give."""
    absences = []
    signs = choosing.costs_to_measure(record.claim)
    for symptom in (symptom for symptom in SYMPTOMS if symptom.sign in signs):
        for evidence in (evidence for look in symptom.measurements for evidence in look(record)):
            basis = Basis.USER if record.told and evidence.basis is not Basis.NONE else evidence.basis
            if isinstance(evidence, Absence):
                absences.append(replace(evidence, basis=basis))
            elif evidence.outcome and (failure := evidence.outcome.failure):
                bug = Bug(evidence.repro, symptom.keeps, basis, failure, record.environment)
                return Ruling(Seen(bug, evidence), (), ())
    # One measure that is in order does not settle a doubt about another.
    absences.sort(key=lambda absence: absence.basis is not Basis.NONE)
    return Ruling(None, tuple(absences), tuple(f"measured it: it {absence.what}" for absence in absences[1:]))


def _evidence(record: Record, with_last_resorts: bool, kinds: Sequence[Symptom]) -> Iterator[Found]:
    if record.told:
        rules = [(s, Rule(Basis.USER, s.told)) for s in kinds if s.told and s.sign is record.told.sign]
    else:
        rules = [(s, rule) for s in kinds for rule in s.rules if with_last_resorts or not rule.is_last_resort]
    for symptom, rule in sorted(rules, key=lambda entry: choosing.place_in_line(record.claim, *entry)):
        if choosing.backs(record, rule.backing):
            yield from ((symptom, evidence) for evidence in rule.look(record) if choosing.counts(record, evidence))


def _may_come_of_the_move(record: Record, sighting: Sighting, failure: Failure) -> bool:
    """The CPU has errors of its own. Only what the report quotes, or a kind that it claims, may be the bug."""
    is_an_error = failure.kind is not Kind.MISMATCH or bool(failure.wrappers)
    is_quoted = sighting.basis in (Basis.USER, Basis.QUOTED_ERROR) or record.is_quoted(failure)
    return record.program.is_moved and is_an_error and not (is_quoted or choosing.speaks_of(record.claim, failure))


def _basis(record: Record, sighting: Sighting) -> Basis:
    """A check that knows the right answer makes the better repro, but output that comes again is the better proof."""
    if record.told:
        return Basis.USER
    is_weaker = sighting.basis.rank > Basis.SHOWN_OUTPUT.rank
    return Basis.SHOWN_OUTPUT if is_weaker and echo_of(record).recurs else sighting.basis


def _stays_in_eager(record: Record, bug: Bug) -> bool:
    if record.told or bug.repro.in_mode or not record.sites:
        return False
    is_mismatch = bug.failure.kind is Kind.MISMATCH
    if (is_mismatch and modes.watches_compiler(record.parsed)) or (bug.basis is Basis.CONTROL and not is_mismatch):
        return False
    in_eager = bug.repro.in_eager(bug.lines)
    failure = record.fork(in_eager.render()).failure and record.run(in_eager).failure
    if failure is None or _passes_through_a_compiler(failure):
        return False
    is_same = bug.signature_in(in_eager).matches(failure, same_build=False)
    if is_mismatch or not is_same:
        return is_same
    # An error on the way to the first compiled call has nothing to do with either side.
    control = record.control()
    return control is not None and control.calls.entered


def _passes_through_a_compiler(failure: Failure) -> bool:
    return any(frame.file.startswith(f"torch/{name}/") for frame in failure.frames for name in _COMPILERS)
