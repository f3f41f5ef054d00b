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
_NAME_IN_A_ROW = re.compile(r"\[(?:.*\W)?(\w+)'?\]$")
_RAREST_WORDS = 6

# What the runs show of a function.
_RAN = 1  # A changed line that never ran can hardly be the cause.
_RAN_ONLY_HERE = 3  # The strongest sign: most changed lines run for any program.
_DIVERGES = 1  # The change had an effect on which lines ran.
_RAN_ON_BOTH = 1  # It is on the program's way both with the bug and without it.
_RUNS_ON_IMPORT = 1.5  # A trace says nothing of such a statement, so it ranks among the functions that merely ran.
# Where the failure was raised.
_IN_STACK = 1  # A wrong call is often made a few frames above the error.
_INNERMOST_FRAME = 2  # On top of that, and less for each frame further out.
# Rare words that a change shares with the report.
_WORDS_IN_LINES = 3  # The changed lines tell what the change is about.
_WORDS_IN_NAME = 2  # The name of its function or file only tells where it is.
_ROW_IS_NAMED = 4  # A row about what the program calls is as particular to it as a line that only it runs.
_SIZE = -0.3  # For the logarithm of its size: a fix tends to be small, and a large graft tends to break.


def in_order(changes: Sequence[Change], words: str, failure: Failure) -> list[Change]:
    """`words` are those of the program and the report."""
    wanted = _words(f"{words} {failure.type} {(failure.message or '')[:1000]}")
    texts = {change.key: _words(change.text) for change in changes}
    titles = {change.key: _words(f"{change.key.name} {change.key.file.rpartition('/')[2]}") for change in changes}
    counts = Counter(word for key in texts for word in texts[key] | titles[key])
    spelled_out = set(_WORD.findall(words))
    stack = [(frame.file, frame.function) for frame in reversed(failure.frames[-_INNERMOST:])]

    def rarity(shared: set[str]) -> float:
        """The few rarest count, so that a long change does not win by its length."""
        rarest = sorted(
            (math.log(len(changes) / counts[word]) / math.log(len(changes) + 1) for word in shared), reverse=True
        )
        return sum(weight**2 / (place + 1) for place, weight in enumerate(rarest[:_RAREST_WORDS]))

    def score(change: Change) -> float:
        place = (change.key.file, change.key.name.rpartition(".")[2])
        in_stack = _IN_STACK + _INNERMOST_FRAME / (1 + stack.index(place)) if place in stack and change.ran else 0
        named = _WORDS_IN_LINES * rarity(texts[change.key] & wanted)
        named += _WORDS_IN_NAME * rarity(titles[change.key] & wanted)
        if (row := _NAME_IN_A_ROW.search(change.key.name)) and row[1] in spelled_out:
            named += _ROW_IS_NAMED
        size = change.statements + change.text.count("\n") / 2
        return _coverage_score(change) + in_stack + named + _SIZE * math.log(size)

    return sorted(changes, key=score, reverse=True)


def _coverage_score(change: Change) -> float:
    if not change.is_code:
        return _RUNS_ON_IMPORT
    if not change.ran:
        return 0
    signs = [(_RAN_ONLY_HERE, change.specific), (_DIVERGES, change.diverges), (_RAN_ON_BOTH, change.is_on_both)]
    return _RAN + sum(weight for weight, applies in signs if applies)


def _words(text: str) -> set[str]:
    return {word.lower().strip("_") for pattern in (_WORD, _PART) for word in pattern.findall(text)}
