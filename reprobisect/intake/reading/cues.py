"""What words suggest. A cue says which kind of bug is meant, and a run must still show it."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from reprobisect.model import Hint, Sign, Topic

PLAIN = 4
"""The weight of words that name a kind of bug outright."""
IN_PASSING = 2
"""The weight of words that reports of other kinds use too."""
_IN_TITLE = {PLAIN: 6, IN_PASSING: 5}
"""A title says what the report is about, so any cue there outweighs those in the text."""
_NEGATED = re.compile(
    r"(?:\b(?:no|not|never|without|nothing|neither|nor)\b|n't)(?:[^\w,.;:]+(?!but\b|and\b)\w+){0,3}[^\w,.;:]*$",
    re.IGNORECASE,
)
_OPENS_WITH_A_VALUE = re.compile(r"`[^`]|(?!\d+[.)] )-?\d")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) +(?=[A-Z])")
_CODE_OR_LINK = re.compile(r"`[^`\n]*`|https?://\S+")
_LONGEST_WORD = 26
_MOST_SENTENCES = 400


class Cue(Struct, frozen=True):
    means: Sign | Topic | None
    """None for a phrase that only looks like a cue."""
    pattern: str
    weight: int = PLAIN
    unless: str | None = None
    """A pattern that, anywhere in the sentence, takes the cue back."""
    only_in_title: bool = False


_GPU = r"(?:cuda|gpu|mps|xpu|rocm)"
_AN_ERROR = r"(?:an? |any |the same |the )?(?:\w+ ){0,2}`?(?:errors?|exceptions?|\w+Error)"
_WISH = r"(?:should|must|ought to|supposed to|expect(?:ed|s|ing)?(?: \S+){0,3}? to|would expect(?: \S+){1,3}?)"
_REFUSE = (
    rf"(?:raise|throw|error|fail|reject|refuse|complain|be (?:rejected|refused|disallowed)"
    rf"|(?:give|get|be|see|produce|result in|trigger) {_AN_ERROR})"
)
_MEMORY = r"(?:memory|ram|rss|vram|resident set(?: size)?)"
# Beside a word for a cost, these speak of no wrong value.
_ODD = r"(?:(?:unexpected(?:ly)?|inconsistent|different) )?"
_GAP = r"(?: (?:difference|discrepancy|mismatch|inconsistency))?"
_EITHER_WAY = r"\beither\b|\bor (?:else |at least |just )?(?:return|give|produce|support|handle|work|compute|be)\b"

# The first row that matches some words uses them up, so a longer phrase stands above the words in it.
CUES = (
    Cue(Sign.RAISES, rf"{_WISH}(?: not|n't| never) (?:\w+ )?(?:raise|throw|error|fail|crash)\w*"),
    Cue(Sign.RAISES, rf"(?:{_WISH}|expect\w*)[^.]{{0,40}}?\b(?:without(?: raising| throwing)?|no) {_AN_ERROR}"),
    Cue(Sign.RAISES, rf"{_WISH}[^.]{{0,40}}?without (?:rais|throw|fail|crash)\w+"),
    Cue(Sign.ACCEPTS, rf"{_WISH}(?: not|n't| never) (?:be )?(?:accept|allow|succeed|permit)\w*"),
    Cue(Sign.ACCEPTS, rf"{_WISH} (?:also |instead |have |probably )?{_REFUSE}\w*(?: {_AN_ERROR})?", unless=_EITHER_WAY),
    Cue(Sign.ACCEPTS, rf"{_WISH} (?:\w+ )?{_REFUSE}\w*(?: {_AN_ERROR})?", IN_PASSING),
    Cue(Sign.ACCEPTS, rf"expect(?:ed|s|ing)?:? {_AN_ERROR}|{_AN_ERROR}`? (?:should|must) be (?:raised|thrown)"),
    Cue(Sign.ACCEPTS, rf"silently\b[^.]{{0,100}}?\b(?:while|whereas)\b[^.]{{0,50}}?(?:rais|throw)\w*(?: {_AN_ERROR})?"),
    Cue(Sign.ACCEPTS, r"(?:missing|lacks?|skips?|bypass\w*) (?:\S+ ){0,3}(?:checks?|validation)\b"),
    Cue(Sign.ACCEPTS, rf"(?:missing|lacks?) {_AN_ERROR}"),
    Cue(
        Sign.ACCEPTS,
        rf"(?:not|n't|fails? to|without|instead of|rather than) (?:rais|throw)\w*(?: {_AN_ERROR})?"
        r"|(?:not|n't|fails? to) (?:error|validate|reject|check)\b|silently (?:accept|succeed|pass|allow)\w*"
        rf"|(?:no|without) {_AN_ERROR}(?: is (?:raised|thrown))?"
        r"|without (?:a )?complain\w+|nothing complains|(?:goes|gets|slips) through|lets? (?:\S+ ){1,5}through"
        r"|(?:accepts?|allows?) (?:an? )?(?:invalid|negative|out.of|illegal|mismatch)\w*",
        IN_PASSING,
    ),
    Cue(None, r"(?:absolute|relative|numerical|rounding|squared|max\w*|large|approximation|round-?off) errors?"),
    Cue(Sign.PRINTS, r"fail\w* to (?:preserve|keep|respect|propagate|update|match|hono\w+)"),
    Cue(
        Sign.CRASHES,
        r"seg(?:mentation)? ?faults?|core dump\w*|SIG(?:SEGV|ABRT|FPE|BUS|ILL)|floating[- ]point exception"
        r"|(?:kernel|interpreter|process) (?:died|dies|crash\w*)|crash\w* (?:python|the (?:kernel|interpreter|process))"
        r"|(?:heap|stack)[- ]buffer[- ]overflow",
    ),
    Cue(
        Sign.HANGS,
        r"hangs?\b|hanging|hung\b|deadlocks?|(?:infinite|endless) loop|freezes|gets? stuck|runs? forever"
        r"|never (?:returns|finishes|ends|completes|terminates|comes back)|(?:does not|doesn't) (?:terminate|finish)",
    ),
    Cue(Sign.NAN, r"(?:nans?|non-?finite|infs?|infinity)\b"),
    Cue(Sign.WARNS, r"warn(?:s|ed|ings?)?\b|\w+Warning\b"),
    Cue(
        Sign.LEAKS,
        rf"{_ODD}(?:{_MEMORY} (?:leak|usage|use|consumption|growth|regression|overhead|footprint)"
        rf"|(?:more|peak|excessive|much|leak\w*|growing|increasing) (?:\w+ )?{_MEMORY}\b)"
        rf"|{_MEMORY}(?: (?!not\b)\w+){{0,3}} "
        r"(?:grow|climb|creep|increas|ris(?:es|ing)|accumulat|balloon|go\w* up|pil)\w*"
        rf"|{_MEMORY}(?: \w+){{0,3}} (?:never|not|isn't) (?:\w+ )?(?:freed|released|returned|reclaimed)"
        rf"|(?:never|not|n't) (?:frees?|releases?) (?:\w+ ){{0,2}}{_MEMORY}\b",
    ),
    Cue(Sign.LEAKS, r"leak(?:s|ing|ed)?\b", IN_PASSING),
    Cue(
        Sign.SLOW,
        rf"{_ODD}(?:slow(?:er|s|down|ly|ness)?\b|(?:perf(?:ormance)?|speed-?up|latency|throughput)\b{_GAP})"
        r"|speed (?:regression|drop|difference|degrad\w+)|faster than|sluggish|quadratic (?:time|complexity)"
        r"|tak\w+ (?:\S+ ){0,3}(?:(?:too|very|so|as) long|long time|longer|seconds|minutes|ages|forever)\b"
        r"|compil\w+[- ]times?\b(?! (?:error|constant|check))",
        only_in_title=True,
    ),
    Cue(
        Sign.SLOW,
        r"(?:\d+(?:\.\d+)? ?[x×%]|\w+ times|twice) (?:slower|faster|longer|as long|as slow|slowdown)",
        IN_PASSING,
    ),
    Cue(Sign.SLOW, r"slower than|(?:much|very|far|got|became) slow\w*|slowdown|performance regression", IN_PASSING),
    Cue(Sign.RECOMPILES, r"re-?compil(?:es|ations?|ing)\b", only_in_title=True),
    Cue(
        Sign.DIFFERS,
        r"(?:mismatch|inconsisten|discrepan|diverge|disagree)\w*|differ(?:s|ent|ently|ences?)?\b"
        r"|(?:not|n't) (?:equal|match|the same|close|agree|identical|consistent)"
        rf"|{_WISH} (?:be |have |give |return |produce )?(?:the same|equal|identical|match|agree|consistent)",
    ),
    Cue(
        Sign.PRINTS,
        r"(?:wrong|incorrect|inaccura|corrupt|miscompil|overflow|underflow)\w*|garbage|stale\b|ignor(?:es|ed)"
        r"|not correct|unexpected(?:ly)?\b(?! (?:error|exception|keyword|\w+Error))"
        r"|(?:los(?:es|s of)|poor) (?:precision|accuracy)",
    ),
    Cue(Sign.PRINTS, r"should (?:be|have|return|give|produce|print)\b", IN_PASSING),
    Cue(
        Sign.RAISES,
        r"errors?\b|\w+Error\b|fail\w*|crash\w*|rais(?:e[sd]?|ing)\b|throws?\b|exceptions?\b|abort\w*|dies\b|rejects?\b"
        r"|rejected|internal assert\w*",
    ),
    Cue(Sign.RAISES, r"breaks?\b|broken|cannot|can't|unable|(?:not|n't) (?:work|support)\w*|unsupported", IN_PASSING),
)

TOPICS = (
    Cue(
        Topic.COMPILING,
        r"compil|dynamo|inductor|export|script(?:ed|ing)|torchscript|\bjit\b|trac(?:e[ds]?|ing)\b|aot_?",
    ),
    Cue(Topic.EXACT, r"bit-?wise|bit[- ](?:for[- ]bit|exact|identical)|(?:non-?)?determinis"),
    Cue(Topic.LAYOUT, r"strides?\b|channels.last|memory.format|contiguous|layout"),
    Cue(
        Topic.FIRST_CALL,
        r"compil\w+[- ](?:times?|latency)|(?:compil(?:ing|ation)|export(?:ing)?|tracing|import\w*(?: \S+)?)"
        r" (?:\w+ )?(?:takes?|took|(?:is|got|became) (?:\S+ ){0,2}slow)|(?:slow|long|minutes|seconds|longer|slower) to"
        r" (?:compile|export|trace|import)|slow (?:compilation|import|start)|cold[- ]start|start-?up time"
        r"|first (?:call|run|iteration|forward)(?: \S+){0,4} (?:takes?|took|slow)",
        unless=r"exclud|without|after|not (?:count|includ)|ignor|warm",
    ),
    Cue(Topic.THREADS, r"(?:multi-?)?thread|(?:\w+ |multi-?)cores?\b|parallel|openmp|omp_num"),
    Cue(
        Topic.PEAK, rf"peak|high[- ]water|(?:more|as much|twice the|times the|x the|higher|extra) (?:\w+ )?{_MEMORY}\b"
    ),
    Cue(Topic.PEAK, rf"{_MEMORY} (?:usage |use )?(?:regression|footprint|overhead|doubled|spike)"),
    Cue(
        Topic.REGRESSION,
        r"regress|used to\b|(?:up|down)grad|(?:older|previous|earlier|newer|last) (?:\w+ )?(?:version|release|build)"
        r"|(?:since|after updating to|starting (?:with|from|in)) (?:\w+ )?v?\d+\.\d"
        r"|(?:got|became|become) (?:\S+ ){0,2}slow",
    ),
    Cue(Topic.SANITIZER, r"\w*sanitizer|(?:asan|ubsan|tsan|valgrind)\b"),
    Cue(
        Topic.TWO_DEVICES,
        rf"(?:between|differ\w* (?:on|from)|inconsisten\w+ (?:on|with)) (?:the )?"
        rf"(?:cpu\b.{{0,20}}\b{_GPU}|{_GPU}\b.{{0,20}}\bcpu)\b"
        rf"|(?:cpu (?:vs\.?|versus) {_GPU}|{_GPU} (?:vs\.?|versus) cpu|compared (?:to|with) (?:the )?cpu)\b"
        rf"|(?:cpu and {_GPU}|{_GPU} and cpu)\b.{{0,30}}\b(?:differ|disagree|inconsisten)",
    ),
    Cue(
        Topic.BETTER_ERROR,
        r"(?:clear\w*|proper|better|informative|meaningful|helpful|readable|friendly|confusing|misleading|cryptic)"
        r"(?: \S+){0,2} (?:`?\w*error|exception|message)|internal assert",
    ),
    Cue(Topic.WANTS_NAN, r"(?:should|expect\w*)(?: (?!not\b)\w+){0,3} `?nan|instead of `?nan|propagate `?nan"),
    Cue(
        Topic.ZERO_MEANS_BUG,
        r"(?:exits?|returns?|(?:exit|return) (?:code|status))(?: with| is)?(?: code| status)? `?(?:0|zero)`?"
        r" ?(?:when|if|means|=|on|indicates|:)(?![^,.;]*\b(?:fixed|pass\w*|no|not|fine|correct|success\w*|ok)\b)",
    ),
)


def sentences(lines: Sequence[str]) -> list[str]:
    """People break lines in the middle of sentences."""
    joined: list[str] = []
    for line in lines[: 5 * _MOST_SENTENCES]:
        if joined and 0 < len(joined[-1]) < 1000 and _goes_on(joined[-1], line):
            joined[-1] += f" {line}"
        else:
            joined.append(line.strip())
    return [sentence for text in joined for sentence in _SENTENCE_END.split(text) if sentence][:_MOST_SENTENCES]


def _goes_on(last: str, line: str) -> bool:
    if line[:1].islower():
        return last[-1] not in ".:!?"
    return bool(_OPENS_WITH_A_VALUE.match(line)) and last[-1].islower() and not last.startswith("#")


def read_hints(title: str, prose: Sequence[str]) -> tuple[Hint, ...]:
    """The weightiest for each meaning, in plain words and in passing."""
    found = [*hints_in(title, is_title=True), *(hint for sentence in prose for hint in hints_in(sentence))]
    best: dict[object, Hint] = {}
    for hint in sorted(found, key=lambda hint: -hint.weight):
        best.setdefault((hint.means, hint.in_passing), hint)
    return tuple(best.values())


def hints_in(sentence: str, is_title: bool = False) -> Iterator[Hint]:
    unused = whole = _CODE_OR_LINK.sub(
        lambda code: " " * len(code[0]) if len(code[0]) > _LONGEST_WORD else code[0], sentence
    )
    for cue in (*CUES, *TOPICS):
        if (cue.only_in_title and not is_title) or (cue.unless and re.search(cue.unless, whole, re.IGNORECASE)):
            continue
        is_topic = isinstance(cue.means, Topic)
        for found in re.finditer(rf"(?i)(?:\b|(?=n't))(?:{cue.pattern})", sentence if is_topic else unused):
            start, end = found.span()
            if not is_topic:
                unused = unused[:start] + " " * (end - start) + unused[end:]
            if cue.means and (is_topic or not _NEGATED.search(whole[max(0, start - 60) : start])):
                weight = _IN_TITLE[cue.weight] if is_title else cue.weight
                yield Hint(cue.means, weight, sentence[:300], cue.weight == IN_PASSING, is_title)
