"""Which of the changed units to try first."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from reprobisect.bisect.grafts.changes import Change
from reprobisect.model import Failure

_WORD = re.compile(r"[A-Za-z_]\w{2,}")
_INNERMOST = 5
_PART = re.compile(r"[A-Z]?[a-z]{3,}")


def in_order(changes: Sequence[Change], words: str, failure: Failure) -> list[Change]:
    """`words` are those of the program and the report."""
    wanted = _words(f"{words} {failure.type} {(failure.message or '')[:1000]}")
    texts = {change.key: _words(change.text) for change in changes}
    titles = {change.key: _words(f"{change.key.name} {change.key.file.rpartition('/')[2]}") for change in changes}
    counts = Counter(word for key in texts for word in texts[key] | titles[key])
    stack = [(frame.file, frame.function) for frame in reversed(failure.frames[-_INNERMOST:])]

    def rarity(shared: set[str]) -> float:
        """The few rarest count, so that a long change does not win by its length."""
        rarest = sorted(
            (math.log(len(changes) / counts[word]) / math.log(len(changes) + 1) for word in shared), reverse=True
        )
        return sum(weight**2 / (place + 1) for place, weight in enumerate(rarest[:6]))

    def score(change: Change) -> float:
        place = (change.key.file, change.key.name.rpartition(".")[2])
        in_stack = 1 + 2 / (1 + stack.index(place)) if place in stack and change.ran else 0
        ran = (
            (3 * bool(change.specific) + change.parts + change.is_on_both + 1) * bool(change.ran)
            if change.is_code
            else 1.5
        )
        named = 3 * rarity(texts[change.key] & wanted) + 2 * rarity(titles[change.key] & wanted)
        return ran + in_stack + named - 0.3 * math.log(change.statements + change.text.count("\n") / 2)

    return sorted(changes, key=score, reverse=True)


def _words(text: str) -> set[str]:
    return {word.lower().strip("_") for pattern in (_WORD, _PART) for word in pattern.findall(text)}
