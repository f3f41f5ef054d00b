"""What is said about the conditions of a bug."""

from collections.abc import Iterator, Sequence

from reprobisect.model import Verdict
from reprobisect.model.conditions import Aspect, Condition


def remarks(conditions: Sequence[Condition]) -> Iterator[tuple[str, str]]:
    """A pass at a size of 0 or 1 says little, since there may be nothing left to go wrong."""
    passing = [one for one in conditions if one.verdict is Verdict.PASS and one.aspect is not Aspect.SIZE]
    failing = [one for one in conditions if one.verdict is Verdict.FAIL]
    needed = dict.fromkeys(one.original for one in passing if one.original not in (other.original for other in failing))
    workarounds = [one for one in conditions if one.is_a_workaround]
    sentences = []
    if needed:
        sentences.append(f"Of what was tried, it happens only {', and only '.join(needed)}.")
    if passing and passing != workarounds:
        sentences.append(f"It passes with {_listed(passing)}.")
    if len(failing) > 2:
        others = f"{len(failing)} other changes" if passing else f"{len(failing)} changes"
        sentences.append(f"{others} to the inputs and to torch's settings make no difference.")
    elif failing:
        sentences.append(f"It still happens with {_listed(failing)}.")
    if sentences:
        yield "Conditions", " ".join(sentences)
    if workarounds:
        yield "Workaround", f"The whole program passes with {_listed(workarounds)}."


def _listed(conditions: Sequence[Condition]) -> str:
    *others, last = (f"`{one.change}`" if "=" in one.change or "(" in one.change else one.change for one in conditions)
    return f"{', '.join(others)} or {last}" if others else last
