"""What is said about the facts that a search has found."""

from collections.abc import Iterable, Mapping

from reprobisect.model.bisection import Bisection, Boundary, Direction, Fact, Saw
from reprobisect.model.copying import replace
from reprobisect.model.text import count
from reprobisect.render.patches import not_tried

NOT_SEARCHED = "Not searched."
_MOST_NAMED = 4
_GRAFT = "{units}: {failing} {passes} with the code of {other} there"
_SUSPECT = f"No cause is proven. A suspect is {_GRAFT}, but %s, so the graft may only avoid the bug."
_SUSPECT_FOR_A_READER = f"A suspect is {_GRAFT}, though that may only avoid the bug."
_PROVEN = "{verb} by this commit, proven by %s: it {against_its_parent}."
_UNPROVEN = "No commit is proven. %s. {candidates}, the likeliest first:"
_TREES_DO_NOT_TELL = "Their files, laid over a wheel, do not give the verdicts of the two builds"

_SENTENCES = {
    Saw.OUTSIDE_THE_ENDS: "Not searched: that way lies outside --good and --bad.",
    Saw.GOOD_FAILS: "Unknown: --good {other} fails too.",
    Saw.GOOD_DOES_NOT_PASS: "Unknown: --good {other} does not pass ({detail}).",
    Saw.INTERRUPTED: "Unknown: {detail}.",
    Saw.RELEASES_UNTRIED: "Those between were not tried ({untried}).",
    Saw.ANOTHER_OUTPUT: (
        "It changes between {older} and {newer}: {other} {detail}. Nothing shows which output is right."
    ),
    Saw.UNCLEAR_MEASURE: "It fails on {failing}; {other} neither fails nor clearly passes: {detail}.",
    Saw.REJECTS_THE_INPUT: "From {other} it no longer crashes, and rejects the input ({detail}).",
    Saw.PASSES_FURTHER_ON: "It {passes} on {other}.",
    Saw.FAILS_AGAIN: "It fails again on {failing}.",
    Saw.GAP_NOT_CACHED: "This range is wider for being searched offline: the cache lacks {untried} in it ({detail}).",
    Saw.GAP_UNKNOWN: "This range was searched offline, and may hold releases that the cache lacks.",
    Saw.ONLY_CACHED_NIGHTLIES: "Offline, only the nightlies in the cache could narrow it.",
    Saw.NO_INDEX: "No nightlies: no wheel index is in reach (--index).",
    Saw.NO_NIGHTLIES: "No nightlies: the index lists none.",
    Saw.ONE_BRANCH: "Both are releases of one branch, so no nightly lies between them.",
    Saw.NARROWED_FROM: "That lies between {older} and {newer}.",
    Saw.OLDER_THAN_NIGHTLIES: "The change is older than the nightlies that the index has (listed from {other}).",
    Saw.COMES_AND_GOES: "It comes and goes: it fails again on {failing}.",
    Saw.COMPANION_AT_FAULT: (
        "The change is in {companions}: {failing} {passes} with {companions} {companion.in_passing} "
        "in place of {companion.in_failing}. For its commit, bisect with --package {companions}."
    ),
    Saw.COMPANIONS_CLEARED: "The change is in {package}: it also fails with the passing build's {companions}.",
    Saw.COMPANIONS_UNCLEAR: "{companions} changed along with {package}, and which of them is at fault is unknown.",
    Saw.NO_CAUSE: (
        "Nothing in Python was seen to flip it: of {definitions} that the runs touched, "
        "{effort.tried:,} were tried, in {grafts}."
    ),
    Saw.CAUSE: "{change} is in " + _GRAFT + ", and {other} fails with that of {failing}.",
    Saw.REVERSE_GRAFT_PASSES: _SUSPECT % "{other} also {passes} with that of {failing}",
    Saw.REVERSE_GRAFT_UNJUDGED: _SUSPECT % "the reverse graft cannot be judged",
    Saw.PROVEN_BY_TREE: _PROVEN % "laying its whole tree over {other}",
    Saw.PROVEN_BY_GRAFT: _PROVEN % "grafting its version of the cause into {other}",
    Saw.NATIVE_CAUSE: "{change} is in C++, in {units}.",
    Saw.NO_NATIVE_CAUSE: "Grafting the changed C++ files that ran ({effort.tried}) was not seen to flip it.",
    Saw.NO_NATIVE_GRAFTS: "{hindrance}.",
    Saw.NATIVE_GRAFTS_ALIKE: _UNPROVEN % "These touched the C++ that flips it, and cannot be judged one by one",
    Saw.PROVEN_BY_NATIVE_GRAFT: _PROVEN % "compiling its version of that code alone into {other}",
    Saw.PROVEN_BY_BUILD: _PROVEN % "building it",
    Saw.COMMITS_UNJUDGED: _UNPROVEN % "The commits between them cannot be judged",
    Saw.GRAFTS_MISS_THE_ENDS: _UNPROVEN % "Their grafts do not give the wheels' verdicts at both ends",
    Saw.GRAFTS_ALIKE: _UNPROVEN % "These touched the cause, and their grafts cannot be told apart",
    Saw.GRAFT_OF_A_SUSPECT: _UNPROVEN % "This one's graft flips it, but may only avoid the bug",
    Saw.BUILDS_MISS_THE_ENDS: _UNPROVEN % "Building the two ends did not give the wheels' verdicts",
    Saw.NATIVE_CODE_DIFFERS: (
        _UNPROVEN % f"{_TREES_DO_NOT_TELL}; native code differs too, and --build COMMAND can try that"
    ),
    Saw.NO_NATIVE_CODE_DIFFERS: (
        _UNPROVEN
        % f"{_TREES_DO_NOT_TELL}; no native code differs, so look at dependencies and at how the wheels were made"
    ),
    Saw.NO_HISTORY: "No commits: {detail}.",
    Saw.STOPPED: "It stops here: {detail}.",
}
# For a reader who did not run the tool: no option, no state of its machine, and no word of how grafts are made.
_FOR_A_READER = {
    Saw.OUTSIDE_THE_ENDS: NOT_SEARCHED,
    Saw.GOOD_FAILS: "Unknown: {other} was thought to pass, and fails too.",
    Saw.GOOD_DOES_NOT_PASS: "Unknown: {other} was thought to pass, and does not ({detail}).",
    Saw.INTERRUPTED: "Unknown: the search did not finish.",
    Saw.COMPANION_AT_FAULT: (
        "The change is in {companions}: {failing} {passes} with {companions} {companion.in_passing} "
        "in place of {companion.in_failing}."
    ),
    Saw.END_OF_THE_CACHE: "Unknown: it fails on {failing}, and the releases beyond that were not tried.",
    Saw.GAP_NOT_CACHED: "The search left out {untried} between them ({detail}).",
    Saw.GAP_UNKNOWN: "There may be releases between them that were not tried.",
    Saw.NO_CAUSE: "The code that makes the difference was not found.",
    Saw.CAUSE: "{change} is in {units}. Swapping that code alone between the two builds swaps their results.",
    Saw.REVERSE_GRAFT_PASSES: _SUSPECT_FOR_A_READER,
    Saw.REVERSE_GRAFT_UNJUDGED: _SUSPECT_FOR_A_READER,
    **dict.fromkeys(
        (Saw.PROVEN_BY_TREE, Saw.PROVEN_BY_GRAFT, Saw.PROVEN_BY_NATIVE_GRAFT, Saw.PROVEN_BY_BUILD),
        "{verb} by this commit: it {against_its_parent}.",
    ),
    **dict.fromkeys(
        (
            *(Saw.COMMITS_UNJUDGED, Saw.GRAFTS_MISS_THE_ENDS, Saw.GRAFTS_ALIKE, Saw.GRAFT_OF_A_SUSPECT),
            *(Saw.BUILDS_MISS_THE_ENDS, Saw.NATIVE_GRAFTS_ALIKE, Saw.NATIVE_CODE_DIFFERS, Saw.NO_NATIVE_CODE_DIFFERS),
        ),
        "No commit is proven. {candidates}, the likeliest first:",
    ),
    **dict.fromkeys(
        (
            *(Saw.NO_INDEX, Saw.NO_NIGHTLIES, Saw.ONE_BRANCH, Saw.OLDER_THAN_NIGHTLIES),
            Saw.ONLY_CACHED_NIGHTLIES,
            *(Saw.NO_NATIVE_CAUSE, Saw.NO_NATIVE_GRAFTS, Saw.NO_HISTORY, Saw.STOPPED),
        ),
        "",
    ),
}
_BY_DIRECTION = {
    Direction.BACKWARD: {
        Saw.END_OF_THE_CACHE: "Unknown: it fails as far back as {failing}, and only cached builds were searched.",
        Saw.FAILS_THROUGHOUT: "It already fails on {failing}, the oldest release searched.",
        Saw.REST_CANNOT_RUN: "It fails as far back as {failing}; {other} cannot run it: {detail}.",
        Saw.FLIP: "A regression: {other} passes and {failing} fails.",
        Saw.ANOTHER_FAILURE: "It fails in this way from {failing}; on {other} it fails differently ({detail}).",
    },
    Direction.FORWARD: {
        Saw.END_OF_THE_CACHE: "Unknown: it still fails on {failing}, and only cached builds were searched.",
        Saw.FAILS_THROUGHOUT: "Not fixed: the newest release, {failing}, still fails.",
        Saw.REST_CANNOT_RUN: "It fails as far forward as {failing}; {other} cannot run it: {detail}.",
        Saw.FLIP: "Fixed: {failing} fails and {other} passes.",
        Saw.ANOTHER_FAILURE: "From {other} it fails differently ({detail}).",
    },
}


def worded(found: Bisection) -> Bisection:
    """With each boundary's sentences. One that has only those, and no facts, stays as it is."""
    return replace(
        found,
        introduced=_worded(found.introduced, Direction.BACKWARD, found),
        fixed=_worded(found.fixed, Direction.FORWARD, found),
    )


def _worded(boundary: Boundary, direction: Direction, found: Bisection) -> Boundary:
    sentences = _SENTENCES | _BY_DIRECTION[direction]
    shared = _words_of_boundary(boundary, direction, found)

    def said(facts: Iterable[Fact], table: Mapping[Saw, str]) -> str:
        filled = (table[fact.saw].format(**shared, **_words_of_fact(fact, direction)) for fact in facts)
        return " ".join(filter(None, filled))

    return replace(
        boundary,
        summary=said(boundary.answer, sentences) or boundary.summary,
        closer=said(boundary.details, sentences) or boundary.closer,
        account=said((*boundary.answer, *boundary.details), sentences | _FOR_A_READER) or None,
    )


def _words_of_boundary(boundary: Boundary, direction: Direction, found: Bisection) -> dict[str, object]:
    passes = "gives another output" if found.seeks_a_change else "passes"
    verb, change = ("Introduced", "The cause") if direction is Direction.BACKWARD else ("Fixed", "The fix")
    parent_does, commit_does = direction.older_first("fails", passes)
    units = (boundary.cause or boundary.suspects)[:_MOST_NAMED]
    return {
        "package": found.package,
        "change": "The change" if found.seeks_a_change else change,
        "passes": passes,
        "verb": "Changed" if found.seeks_a_change else verb,
        "against_its_parent": f"{commit_does}, and its parent {parent_does}",
        "units": " and ".join(f"`{unit.name}` in {unit.file}" for unit in units),
        "candidates": count(len(boundary.candidates), "candidate"),
    }


def _words_of_fact(fact: Fact, direction: Direction) -> dict[str, object]:
    older, newer = direction.older_first(fact.failing, fact.other)
    return {
        "failing": fact.failing,
        "other": fact.other,
        "older": older,
        "newer": newer,
        "detail": fact.detail,
        "untried": count(fact.untried, "release"),
        "companion": next(iter(fact.companions), None),
        "companions": " and ".join(companion.name for companion in fact.companions),
        "effort": fact.effort,
        "hindrance": fact.hindrance and not_tried(fact.hindrance),
        "definitions": count(fact.effort.changed, "changed definition"),
        "grafts": count(fact.effort.grafts, "graft"),
    }
