"""What a report on time or memory compares, and by how much it says that the two differ."""

import re
from collections.abc import Iterator, Sequence

from reprobisect.intake.reading import cues
from reprobisect.intake.reading.versions import read_versions
from reprobisect.model import COST_SIGNS, Claim, Contrast, CostClaim
from reprobisect.model.copying import replace
from reprobisect.model.durations import durations_in

_DEAR = r"slow\w*|longer|worse|as long|more (?:\w+ )?(?:time|memory|ram)|regress\w*|lags?|expensive"
_CHEAP = r"fast\w*|quick\w*|better|less (?:\w+ )?(?:time|memory|ram)|instant\w*"
_THAN = r"than|compared (?:to|with)|vs\.?|versus|relative to|(?<=long )as|(?<=slow )as|(?<=fast )as|behind"
_COMPARISON = re.compile(rf"(?i)\b(?:(?P<dear>{_DEAR})|{_CHEAP})\b(?:[^.;]|\.\b){{0,80}}?\b(?:{_THAN})(?= )")
_NUMBER = r"(\d{1,6}(?:\.\d{1,3})?)"
_FACTOR = re.compile(
    rf"(?i)(?<![\w.]){_NUMBER}(?: ?[x×]? ?(?:-|–|to) ?[\d.]{{1,8}})?\+? ?(?:x(?!\w| ?\d)|×(?! ?\d)|times\b|-?fold)"
    rf"|factor of (?:about |over )?{_NUMBER}"
)
_PERCENT = re.compile(rf"(?i)(?<![\w.]){_NUMBER} ?% (?:\w+ )?(?:{_DEAR})|(?:{_DEAR}) by (?:\w+ )?{_NUMBER} ?%")
_AFTER_TIMES = re.compile(rf" (?:as |more|the |{_DEAR}|{_CHEAP})", re.IGNORECASE)
_SPELLED = enumerate("two three four five six seven eight nine ten".split(), start=2)
_IN_WORDS = {
    f"twice{_AFTER_TIMES.pattern}": 2,
    r"double[ds]\b": 2,
    r"triple[ds]\b": 3,
    "order of magnitude": 10,
    "orders of magnitude": 100,
    **{f"{word} times{_AFTER_TIMES.pattern}": number for number, word in _SPELLED},
}
_ABOUT_COST = re.compile(rf"(?i)\b(?:{_DEAR}|{_CHEAP}|takes?|time|memory|latency|overhead)\b")
_VERSION = re.compile(
    r"(?i)(?<![\w.])(?<!python )(?<!cuda )(?<!numpy )(?<!ubuntu )v?(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)(?:\+\w+)?"
    r"(?![\w%×]|\.\d| ?(?:[mµμun]?s|sec\w*|min\w*|[kmg]i?b|x|times)\b)"
)
_CLAUSE = re.compile(r"[;,]|\. |\b(?:but|while|whereas|and)\b")
_FINE = re.compile(rf"(?i)\b(?:{_CHEAP}|flat|stable|constant|steady|normal|good)\b")
_DENIED = re.compile(
    r"(?i)(?:\b(?:no|not|never)\b|n't) (?:\w+ ){0,2}(?:leak|grow|happen|occur|slow|have|show|see|affect|present)"
)
_LEFT_BEHIND = re.compile(r"(?i)\b(?:from|between|up to|until) (?:\w+[ =]+)?(?=v?\d+\.\d)")
_MOST_CONTRASTS = 3


def with_costs(claim: Claim, title: str, prose: Sequence[str], lines: Sequence[str]) -> Claim:
    """`prose` are the lines of the opening post. Where it is about a cost, its versions may need reading again."""
    sentences = [text for text in dict.fromkeys([title, *cues.sentences(prose)]) if _ABOUT_COST.search(text)]
    contrasts = tuple(contrast for text in sentences for contrast in _contrasts(text))[:_MOST_CONTRASTS]
    by_version = _timings_by_version(lines)
    ratio = next((ratio for text in sentences for ratio in _ratios(text) if ratio > 1), None)
    if len(by_version) > 1 and min(by_version.values()) > 0:
        ratio = ratio or max(by_version.values()) / min(by_version.values())
    between_calls = tuple(contrast for contrast in contrasts if not _VERSION.search(contrast.cheaper))
    claim = replace(claim, cost=CostClaim(ratio, between_calls, title))
    if not claim.leading & COST_SIGNS:
        return claim
    in_order = sorted(by_version, key=by_version.__getitem__) if len(by_version) > 1 else []
    good = list(dict.fromkeys([*_good_versions([title, *prose], contrasts), *in_order[:1], *claim.worked_in]))
    return replace(claim, worked_in=tuple(good[:4]), versions=_starting_elsewhere(claim, good, in_order[-1:], lines))


def _contrasts(sentence: str) -> Iterator[Contrast]:
    if found := _COMPARISON.search(sentence):
        first = re.split(r"[;:] |\bbut\b", sentence[: found.start()])[-1] + " " + found[0]
        second = re.split(r"[;,(]|\b(?:but|when|although|even|because|which)\b", sentence[found.end() :])[0]
        yield Contrast(first, second) if found["dear"] else Contrast(second, first)


def _ratios(sentence: str) -> Iterator[float]:
    for found in _FACTOR.finditer(sentence):
        # "Run it 100 times" counts calls.
        if not found[0].lower().endswith("times") or _AFTER_TIMES.match(sentence, found.end()):
            yield float(found[1] or found[2])
    yield from (1 + float(found[1] or found[2]) / 100 for found in _PERCENT.finditer(sentence))
    yield from (ratio for words, ratio in _IN_WORDS.items() if re.search(rf"(?i)\b{words}", sentence))


def _good_versions(prose: Sequence[str], contrasts: Sequence[Contrast]) -> Iterator[str]:
    for contrast in contrasts:
        yield from _VERSION.findall(contrast.cheaper)
    for line in (line for line in prose if "." in line):
        for found in _LEFT_BEHIND.finditer(line):
            versions = _VERSION.findall(line[found.end() :][:60])
            # "From 2.4 on" names the first bad one, and "from 2.3 to 2.4" the last good one.
            if len(versions) > 1 or not found[0].lower().startswith("from"):
                yield from versions[:1]
        for clause in _CLAUSE.split(line):
            is_fine = _FINE.search(clause) and not re.search(rf"(?i)\b(?:not|{_DEAR})\b|n't", clause)
            if (is_fine or _DENIED.search(clause)) and not _COMPARISON.search(clause):
                yield from _VERSION.findall(clause)


def _timings_by_version(lines: Sequence[str]) -> dict[str, float]:
    """From the rows of a table, or clauses, that each hold one version and then a time."""
    found: dict[str, float] = {}
    for clause in (clause for line in lines if "." in line for clause in _CLAUSE.split(line)):
        if not re.search(r"\d ?(?:[mµμun]?s|sec\w*)\b", clause):
            continue
        versions = _VERSION.findall(clause)
        if len(versions) == 1:
            for seconds in durations_in(_VERSION.sub("", clause))[:1]:
                found.setdefault(versions[0], seconds)
    return found


def _starting_elsewhere(
    claim: Claim, good: Sequence[str], slowest: Sequence[str], lines: Sequence[str]
) -> dict[str, str]:
    """The first version that a report names is often the one that was fast."""
    versions = dict(claim.versions)
    if not good or ("torch" in versions and versions["torch"] not in good):
        return versions
    rest = [_VERSION.sub(lambda found: "" if found[1] in good else found[0], line) for line in lines]
    others = [
        version for line in rest if _ABOUT_COST.search(line) or "leak" in line for version in _VERSION.findall(line)
    ]
    plausible = (version for version in (*slowest, *others) if version.startswith(("1.", "2.")))
    start = read_versions(rest).get("torch") or next(plausible, None)
    if start:
        versions["torch"] = start
    return versions
