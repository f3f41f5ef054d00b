"""The one place where a report's words choose among the things that runs have shown."""

from collections.abc import Callable

from reprobisect.model import COST_SIGNS, VALUE_SIGNS, Claim, Failure, Kind, Sign, Topic
from reprobisect.symptoms import ENDINGS, Absence, Record, Rule, Sighting, Symptom, quotes
from reprobisect.symptoms.backing import ABOUT_VALUES, Backing, Words

Signs = frozenset[Sign]

# "Fails" and "no error" are also said of wrong values, so the words for an error name no subject of their own.
_SUBJECTS = frozenset(Sign) - VALUE_SIGNS - {Sign.RAISES, Sign.ACCEPTS}
_IS_WANTED: dict[Sign, Callable[[Claim], bool]] = {
    Sign.RAISES: lambda claim: Sign.ACCEPTS in claim.leading,
    Sign.ACCEPTS: lambda claim: bool(claim.weight(Topic.BETTER_ERROR)),
    Sign.NAN: lambda claim: bool(claim.weight(Topic.WANTS_NAN)),
}


def _claims(claim: Claim, signs: Signs) -> bool:
    return bool(claim.leading & signs) or any(map(claim.is_sure_of, signs))


def _has_another_subject(claim: Claim) -> bool:
    is_elsewhere = bool(claim.leading) and claim.leading <= _SUBJECTS
    return is_elsewhere and any(map(claim.is_sure_of, claim.leading)) and not claim.expected


def _outweighs_a_quote(claim: Claim, signs: Signs) -> bool:
    kin = signs | VALUE_SIGNS if signs & VALUE_SIGNS else signs
    return bool(claim.leading & kin) or not (quotes.errors_in(claim) or claim.is_signal_logged)


_HOLDS: dict[Words, Callable[[Claim, Signs], bool]] = {
    Words.MENTION_IT: lambda claim, signs: any(map(claim.weight, signs)),
    Words.CLAIM_IT: _claims,
    Words.NAME_IT_PLAINLY: lambda claim, signs: any(map(claim.is_sure_of, signs)),
    Words.NAME_IT_IN_THE_TITLE: lambda claim, signs: any(map(claim.is_in_title, signs)),
    Words.PUT_IT_FIRST: lambda claim, signs: bool(claim.leading & signs),
    Words.PUT_ONLY_IT_FIRST: lambda claim, signs: bool(claim.leading) and claim.leading <= signs,
    Words.HAVE_IT_AS_SUBJECT: lambda claim, signs: claim.leading == signs or any(map(claim.is_in_title, signs)),
    Words.LEAVE_IT_OPEN: lambda claim, signs: not claim.leading or _claims(claim, signs),
    Words.HAVE_NO_OTHER_SUBJECT: lambda claim, signs: not _has_another_subject(claim),
    Words.DO_NOT_WANT_IT: lambda claim, signs: not any(_IS_WANTED[sign](claim) for sign in signs & _IS_WANTED.keys()),
    Words.OUTWEIGH_A_QUOTE: _outweighs_a_quote,
}


def backs(record: Record, backing: Backing) -> bool:
    """Where the user has named the bug, only its rules are asked, and all that they see counts."""
    return record.told is not None or all(_HOLDS[words](record.claim, backing.signs) for words in backing.words)


def counts(record: Record, evidence: Sighting | Absence) -> bool:
    is_only_rounding = isinstance(evidence, Sighting) and evidence.rounding is not None
    return backs(record, evidence.backing) and (not is_only_rounding or backs(record, ABOUT_VALUES))


def place_in_line(claim: Claim, symptom: Symptom, rule: Rule) -> tuple[bool, int, int]:
    """Words only decide between rules whose evidence is equally strong."""
    return rule.is_last_resort, rule.rank.rank, -claim.weight(symptom.sign)


def blames_the_compiler(claim: Claim) -> bool:
    """As against a report on eager that says in passing that compiling does not help."""
    is_a_contrast = any(map(claim.weight, (Sign.DIFFERS, Sign.ACCEPTS))) and bool(claim.weight(Topic.COMPILING))
    return claim.is_in_title(Topic.COMPILING) or is_a_contrast


def speaks_of(claim: Claim, failure: Failure) -> bool:
    return failure.kind is not Kind.MISMATCH and any(map(claim.weight, ENDINGS[failure.kind].claimed_by))


def expects_a_failure(claim: Claim) -> bool:
    return bool(claim.errors or claim.signal) or any(map(claim.weight, (Sign.RAISES, Sign.CRASHES, Sign.HANGS)))


def costs_to_measure(claim: Claim) -> Signs:
    """With no word of a cost, only the program's own timings can have led to a measurement."""
    most = max(map(claim.weight, COST_SIGNS))
    return frozenset(sign for sign in COST_SIGNS if claim.weight(sign) == most) if most else frozenset({Sign.SLOW})


def claims_a_cost(claim: Claim) -> bool:
    return bool(claim.leading & COST_SIGNS)


def is_only_about_cost(claim: Claim) -> bool:
    return bool(claim.leading) and claim.leading <= COST_SIGNS and not (claim.errors or claim.signal or claim.warnings)


def may_mean_a_cost(claim: Claim, is_timed: bool) -> bool:
    is_about_more = any(map(claim.is_in_title, set(Sign) - COST_SIGNS))
    return (is_timed or any(map(claim.weight, COST_SIGNS))) and not is_about_more
