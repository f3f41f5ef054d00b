"""What the reporter says goes wrong."""

import re
from collections.abc import Iterable, Sequence

from reprobisect.intake.reading import costs, cues, errors, launch
from reprobisect.intake.reading.document import Line
from reprobisect.intake.reading.expectations import read_expectations
from reprobisect.intake.reading.versions import read_platform, read_python, read_versions, read_worked_in
from reprobisect.model import Claim, ClaimedError, Hint, Program, Sign, Silent
from reprobisect.model.copying import replace
from reprobisect.rewrite import comments

_READ_OF_A_LINE = 2000
_MOST_ERRORS = 12
_DEVICE = re.compile(r"\b(cuda|gpu|mps|xpu|rocm)\b", re.IGNORECASE)
_WENT_THROUGH = re.compile(r"\b(?:works|passes|succeeds|accepted|goes through|silent\w*)\b", re.IGNORECASE)
# A template's own words say nothing about this bug.
_TEMPLATE = re.compile(
    r"\W{0,8}(?:describe the bug|error logs|expected behaviou?r|to reproduce|steps to reproduce.{0,20}"
    r"|_no response_)\W{0,4}"
    r"|cc @.*|Vulnerability .*|\[(?:pip3?|conda)\].*|(?:Flags|Is \w+ \w+|GPU \d|CUDA \w+ .{0,30}):.*",
    re.IGNORECASE,
)


def read_claim(title: str, rest: Sequence[Line], program: Program, package: str = "torch") -> Claim:
    """The symptom comes from the opening post and the program's own: other posts drift to other faults."""
    rest = [Line(line.text[:_READ_OF_A_LINE].replace("’", "'"), line.post, line.is_log) for line in rest]
    posts: dict[int, list[Line]] = {}
    for line in rest:
        posts.setdefault(0 if line.post == program.post else line.post, []).append(line)
    claims = (_claim_of(title, lines, program.source) for lines in list(posts.values())[:20] or [[]])
    claim = next(claims)
    if not (claim.errors or claim.signal or claim.expected) and claim.leading <= {Sign.RAISES}:
        claim = next((later for later in claims if later.errors or later.signal), claim)
    commands = [*(line.text for line in rest), *comments.all_comments(program.source)]
    claim = replace(
        claim,
        versions=read_versions(commands, package),
        worked_in=read_worked_in([line.text for line in rest if not line.is_log]),
        python=read_python(commands),
        platform=read_platform(commands),
        variables=launch.read_variables(commands),
        processes=launch.read_processes(commands),
    )
    return costs.with_costs(claim, title, [line.text for line in posts.get(0, ()) if not line.is_log], commands)


def errors_in_comments(source: str, claim: Claim) -> tuple[ClaimedError, ...]:
    """The claim holds only those of the likeliest program."""
    quoted = errors.read_errors([Line(text, 0, False) for text in comments.all_comments(source)])
    seen = (entry.error for entry in quoted if not (entry.is_wanted or entry.is_intended))
    return tuple(error for error in seen if str(error) not in map(str, claim.wanted_errors))[:_MOST_ERRORS]


def _claim_of(title: str, post: Sequence[Line], source: str) -> Claim:
    lines = [line for line in post if not _TEMPLATE.fullmatch(line.text)]
    prose = cues.sentences([line.text for line in lines if not line.is_log])
    silent = tuple(filter(None, map(_silence, comments.remarks(source).values())))
    wishes = [Hint(Sign.ACCEPTS, 1, entry.comment) for entry in silent if entry.should_raise]
    remarks = [Line(text, 0, False) for text in comments.all_comments(source)]
    quoted = errors.read_errors([*lines, *remarks])
    seen = [entry.error for entry in quoted if not entry.is_wanted]
    if quoted and not seen:  # The only errors that it quotes are those that it asks for.
        wishes = [Hint(Sign.ACCEPTS, cues.PLAIN, quoted[0].error.words)]
    hints = (*cues.read_hints(title, prose), *wishes[:1])
    signs = {hint.means for hint in hints}
    with_remarks = [*lines, *(replace(line, is_log=True) for line in remarks)]
    signal, words = errors.read_signal(with_remarks, Sign.CRASHES in signs)
    named = [] if signal else [*errors.read_names(prose)]
    if not quoted and Sign.RAISES in Claim(hints=hints).leading:
        seen = [entry.error for entry in named if not entry.is_wanted][:1]
    device = _DEVICE.search(title)
    return Claim(
        errors=_distinct(seen),
        wanted_errors=_distinct(entry.error for entry in quoted + named if entry.is_wanted),
        warnings=_distinct(errors.read_warnings([*lines, *remarks])),
        signal=signal,
        signal_words=words[:300],
        is_signal_logged=errors.read_signal(with_remarks, says_crash=False)[0] is not None,
        expected=read_expectations(prose, post, source),
        silent=silent,
        complaints=tuple(filter(_is_a_complaint, comments.remarks(source).values())),
        hints=hints,
        device=device[1].lower().replace("gpu", "cuda") if device and "cpu" not in title.lower() else None,
        text="\n".join(line.text for line in (*lines, *remarks)),
    )


def _distinct(quoted: Iterable[ClaimedError]) -> tuple[ClaimedError, ...]:
    """Each with the words in which it is first quoted."""
    first: dict[str, ClaimedError] = {}
    for error in quoted:
        first.setdefault(str(error), error)
    return tuple(first.values())[:_MOST_ERRORS]


def _silence(comment: str) -> Silent | None:
    weights = [hint.weight for hint in cues.hints_in(comment) if hint.means is Sign.ACCEPTS]
    if weights or _WENT_THROUGH.search(comment):
        return Silent(comment, should_raise=max(weights, default=0) >= cues.PLAIN)
    return None


def _is_a_complaint(comment: str) -> bool:
    says_it_fails = any(hint.means is Sign.RAISES for hint in cues.hints_in(comment))
    return says_it_fails and not _silence(comment) and not errors.is_called_intended(comment)
