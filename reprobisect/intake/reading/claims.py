"""What the reporter says goes wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reprobisect.intake.code.blocks import Line
from reprobisect.intake.reading.expectations import read_expectations
from reprobisect.intake.reading.versions import read_python, read_versions
from reprobisect.intake.repairs import launch
from reprobisect.model import Claim, ClaimedError, Program

_READ_OF_A_LINE = 2000
_MOST_ERRORS = 12


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_ERROR_TYPE = r"(?:[A-Z]\w{0,60}(?:Error|Exception|CompilerFailed|DataDependentSymNode)|Exception|Unsupported)"
_ERROR = re.compile(rf"(?<![\w])({_ERROR_TYPE})(?::(?: +|$)([^\n]*)|$)")
_ANY_TYPE_IN_TRACEBACK = re.compile(r"(?:[a-z_]\w*\.){1,8}([A-Z]\w+): (.+)")
_ERROR_NAME = re.compile(rf"\b(?!Exception|Unsupported)({_ERROR_TYPE})\b")
_SIGNALS = {
    "SIGSEGV": _words(r"segmentation (?:fault|violation)|seg ?fault|SIGSEGV|access violation|exit code (?:139|-11)\b"),
    "SIGFPE": _words(r"floating[- ]point exception|SIGFPE|\bFPE\b"),
    "SIGABRT": _words(
        r"SIGABRT|\babort(?:ed|s)\b(?! test)|double free|terminate called|free\(\): invalid|corrupted size"
    ),
    "SIGBUS": _words(r"\bbus error|SIGBUS"),
    "SIGILL": _words(r"illegal (?:hardware )?instruction|SIGILL"),
    "crash": _words(
        r"core dump|(?:kernel|interpreter|process) (?:died|dies|crash)|crash\w* (?:python|the (?:kernel|interpreter))"
    ),
}
_HANG = _words(
    r"\b(?:hangs?|hanging|hung|deadlocks?|infinite loop|endless loop|freezes|gets? stuck|runs? forever)\b"
    r"|\bnever (?:returns|finishes|ends|completes|terminates|comes back)|(?:does not|doesn't) (?:terminate|finish)"
)
_NAN = _words(r"\b(?:nans?|non-?finite|infs?|infinity)\b")
_WRONG = _words(
    r"\b(?:wrong(?:ly)?|incorrect(?:ly|ness)?|inaccura\w+|mismatch\w*|differ\w*|inconsisten\w+|discrepanc\w+|diverge\w*"
    r"|corrupt\w*|garbage|stale|ignor(?:es|ed)|not (?:equal|match|the same|close|correct)"
    r"|unexpected(?:ly)?\b(?! (?:error|exception|keyword)))\b"
    r"|\bshould (?:be|have|return|give|produce|match|equal|print)\b|n't match"
)
_AGREE = _words(
    r"\b(?:the same|equal|identical|match(?:es)?|agree|(?:in)?consistent|differ(?:s|ent)?|mismatch|discrepanc\w+)\b"
)
_MARKED_RIGHT = _words(r"\b(?:correct|ok|good|right|as expected|expected result)\b")
_FAILS = _words(
    r"\b(?:errors?|fail\w*|crash\w*|rais\w+|throws?|exceptions?|breaks?|broken|dies|cannot|can't|unable|not work)\b"
)
_AN_ERROR = r"(?:an? |any |the same |the )?(?:\w+ )?`?(?:error|exception|\w+Error)"
_SHOULD_RAISE = _words(
    r"\b(?:should|must|ought to|expected? (?:it |this )?to) (?:also |instead |have |either )?"
    rf"(?:raise|throw|error|fail|reject|be rejected|give {_AN_ERROR})"
    rf"|\bexpected:? {_AN_ERROR}|\bmissing (?:\w+ ){{0,2}}(?:check|validation)\b"
)
# Reports of wrong values say this too, in passing.
_DOES_NOT_RAISE = _words(
    r"(?:does not|doesn't|did not|didn't|fails? to|without|instead of|rather than) (?:rais|throw)\w*"
    r"|\b(?:does not|doesn't) (?:error|validate|reject)|\bsilently (?:accept|succeed|pass)"
)
_BETTER_ERROR = _words(
    r"\b(?:clear\w*|proper|better|informative|meaningful|helpful|readable|friendly|confusing|misleading|cryptic)\b"
    r"|internal assert|should not (?:raise|throw|fail|error)"
)
_EXACT = _words(r"bit-?wise|bit[- ](?:for[- ]bit|exact|identical)|(?:non-?)?determinis")
_PERFORMANCE = _words(
    r"\b(?:slow(?:er|down|ly|ness)?|performance|perf|speed-?up|latency|throughput|\d+(?:\.\d+)?x faster"
    r"|memory (?:leak|usage|consumption|growth|regression|overhead)|leaks?|(?:more|much|peak|excessive) memory)\b"
)
_MEASURES = re.compile(
    r"time\.time|perf_counter|timeit|[bB]enchmark|do_bench|memory_(?:allocated|info|reserved)|getrusage|elapsed_time"
)
_SANITIZER = _words(r"sanitizer|\b(?:asan|ubsan|tsan|valgrind)\b")
_GPU = r"(?:cuda|gpu|mps|xpu|rocm)"
_DEVICE = _words(rf"\b({_GPU})\b")
_TWO_DEVICES = _words(
    rf"\b(?:between|differ\w* (?:on|from)|inconsisten\w+ (?:on|with)) (?:the )?"
    rf"(?:cpu\b.{{0,20}}\b{_GPU}|{_GPU}\b.{{0,20}}\bcpu)\b"
    rf"|\b(?:cpu (?:vs\.?|versus) {_GPU}|{_GPU} (?:vs\.?|versus) cpu|compared (?:to|with) (?:the )?cpu)\b"
    rf"|\b(?:cpu and {_GPU}|{_GPU} and cpu)\b.{{0,30}}\b(?:differ|disagree|inconsisten)"
)
# A template's own words say nothing about this bug.
_TEMPLATE = _words(
    r"\W{0,8}(?:describe the bug|error logs|expected behaviou?r|to reproduce|steps to reproduce.{0,20}"
    r"|_no response_)\W{0,4}"
    r"|cc @.*|Vulnerability .*|\[(?:pip3?|conda)\].*|(?:Flags|Is \w+ \w+|GPU \d|CUDA \w+ .{0,30}):.*"
)


def read_claim(title: str, rest: Sequence[Line], program: Program) -> Claim:
    """The symptom comes from the opening post and the program's own: other posts drift to other faults."""
    source = program.source
    rest = [Line(line.text[:_READ_OF_A_LINE].replace("’", "'"), line.post, line.is_log) for line in rest]
    everything = [line.text for line in rest]
    remarks = [line[:_READ_OF_A_LINE].partition("#")[2] for line in source.split("\n") if "#" in line]
    posts: dict[int, list[Line]] = {}
    for line in rest:
        posts.setdefault(0 if line.post == program.post else line.post, []).append(line)
    claims = (_symptoms(title, lines, remarks, source) for lines in list(posts.values())[:20] or [[]])
    claim = next(claims)
    if claim.summary is None:
        claim = next((later for later in claims if later.errors or later.signal), claim)
    in_words = _symptoms(title, posts.get(0, []), [], "") if remarks and claim.summary else claim
    commands = [*everything, *remarks]
    return replace(
        claim,
        only_in_comments=in_words is not claim
        and not (in_words.summary or claim.errors or claim.signal or claim.should_raise),
        versions=read_versions(commands),
        python=read_python(commands),
        variables=launch.read_variables(commands),
        processes=launch.read_processes(commands),
    )


def _symptoms(title: str, post: Sequence[Line], remarks: Sequence[str], source: str) -> Claim:
    lines = [line for line in post if not _TEMPLATE.fullmatch(line.text)]
    prose = [line.text for line in lines if not line.is_log]
    words, text = "\n".join([*prose, *remarks]), "\n".join([*(line.text for line in lines), *remarks])
    errors = [*_errors(lines), *_errors([Line(remark, 0, False) for remark in remarks])]
    signal = next((name for name, pattern in _SIGNALS.items() if pattern.search(text)), None)
    hang = not errors and bool(_HANG.search(words))
    in_passing = _WRONG.search(words) or _NAN.search(words)
    wants_error = _SHOULD_RAISE.search(words) or _DOES_NOT_RAISE.search(title if in_passing else words)
    should_raise = bool(wants_error) and not (signal or hang) and not (errors and _BETTER_ERROR.search(text))
    wanted = tuple(errors[:_MOST_ERRORS]) if should_raise else ()
    if should_raise:
        errors = []
    elif not errors and not signal and not hang and not _WRONG.search(title):
        errors = [ClaimedError(name) for name in _ERROR_NAME.findall(words)[:1]]
    nan = bool(_NAN.search(words) or re.search(r"\bnan\b", text))
    measures = bool(_PERFORMANCE.search(title) or (_MEASURES.search(source) and _PERFORMANCE.search(words)))
    device = _DEVICE.search(title)
    return Claim(
        errors=tuple(dict.fromkeys(errors))[:_MOST_ERRORS],
        signal=signal,
        hang=hang,
        wrong_value=bool(_WRONG.search(words)),
        nan=nan,
        should_raise=should_raise,
        wanted_errors=wanted,
        mentions_failure=bool(_FAILS.search(words)),
        exact=bool(_EXACT.search(words)),
        expected=read_expectations(prose, [line.text for line in post], source),
        device=device[1].lower().replace("gpu", "cuda") if device and "cpu" not in title.lower() else None,
        about_performance=measures and not (errors or signal or hang or _WRONG.search(title) or _NAN.search(title)),
        needs_sanitizer=bool(_SANITIZER.search(text)),
        compares_devices=bool(_TWO_DEVICES.search(words)),
        two_should_agree=bool(_AGREE.search(words)) or _marks_right_and_wrong(remarks),
        text=text,
    )


def _marks_right_and_wrong(remarks: Sequence[str]) -> bool:
    """One printed value has the comment "correct", and another "wrong"."""
    return all(any(pattern.search(remark) for remark in remarks) for pattern in (_MARKED_RIGHT, _WRONG))


def _errors(lines: Sequence[Line]) -> Iterator[ClaimedError]:
    for number, line in enumerate(lines):
        text = line.text
        if re.match(r"\s*(?:-*>? *\d+ +)?(?:except|raise|class|with|def|from|import)\b", text) or "Warning: " in text:
            continue
        found = _ERROR.search(text) or (_ANY_TYPE_IN_TRACEBACK.match(text) if line.is_log else None)
        if found is None or (found[2] is None and not (line.is_log and found.start() == 0)):
            continue
        message = found[2] or ""
        if quote := next((mark for mark in '`"' if text[: found.start()].count(mark) % 2), None):
            message = message.partition(quote)[0]
        elif line.is_log and (len(message) < 40 or "TorchScript" in message):
            # The telling part may be on the next line, after a mere heading.
            following = [other.text for other in lines[number + 1 : number + 3] if other.text.strip()][:1]
            is_heading = not message or message.endswith(":")
            message = "\n".join([message, *following]).strip() if is_heading and found[2] is not None else message
        yield ClaimedError(found[1], message.strip())
