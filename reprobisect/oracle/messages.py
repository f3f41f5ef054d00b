"""Comparing error messages that differ in addresses, sizes, paths and wording."""

import re
from difflib import SequenceMatcher

MOST_READ = 2000
"""Characters of a message."""
_MOST_WORDS = 40
_TELLING_WORDS = 5
_SHARED_RUN = 6
_SIMILARITY = 0.7

# Two unrelated errors share these.
_BOILERPLATE = re.compile(
    r"INTERNAL ASSERT FAILED(?: at)?|please report a bug to PyTorch|but got false|to be true"
    r"|\(Could this error message be improved\?[^)]*\)|The following operation failed in the TorchScript interpreter"
    r"|\(see https?://\S+[^)]*\)|Please (?:file|open|report) (?:an issue|a bug)[^.\n]*"
    r"|Dynamo failed to run FX node with fake tensors|when making fake tensor call|Failed running call_\w+"
    r"|backend='\w+' raised|^\w+(?:Error|Exception): ",
    re.IGNORECASE | re.MULTILINE,
)
_VARIABLE = re.compile(r"\b0x[0-9a-fA-F]+|https?://\S+|(?:[A-Za-z]:)?[\w.~+-]{0,80}(?:[/\\]+[\w.+-]+){2,}")
_INNER_BRACKETS = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
# Chinese and Japanese have no blanks, so each character is a word.
# A digit that ends a name is a counter, unless it is a width: float32 and float64 are different words.
_WORD = re.compile(
    r"(?:b?float|u?int|complex)\d+|[A-Za-z]+(?:\dd\b|_[A-Za-z]+)*|[\u3040-\u9fff]|[^\W\x00-\x7f\u3040-\u9fff]+"
)
# Dynamo opens with the same words for every operator that rejects its input, and hands on the operator's error.
_HANDED_ON = re.compile(r"fake tensors:\s+call_(?s:.*?)\):\s+got \w+\([\"']?(.+)|Failed running call_.*\):\n(.+)")
_OPERATOR = re.compile(r"\b(?:aten|prims?|quantized|c10d)(?:::|\.)(\w+)")
_SYMBOL = re.compile(r"\b(s|u|zu?f)\d+\b")
_EXPRESSION = re.compile(r"(?:\b(?:(?:s|u|zu?f)?\d+\b|[A-Z]\w*\()|[-+*/%<>=!&|~(), ])+")
_QUOTED_NAME = re.compile(
    r"(?:no attribute|name|module named|keyword argument|not implemented for) ['\"]([\w.]+)['\"]"
    r"|\"(\w+)\" not implemented"
)


def gist(message: str) -> str:
    """The line that says what went wrong. TorchScript puts it last; others may start with a mere heading."""
    lines = [line for line in message[:8000].splitlines() if line.strip()]
    if handed_on := _HANDED_ON.search(message[:8000]):
        return (handed_on[1] or handed_on[2]).partition("\\n")[0]
    if len(lines) > 1 and lines[1].lstrip().startswith("Explanation:"):
        return f"{lines[0]} {lines[1].partition(':')[2]}"
    if lines and "TorchScript interpreter" in lines[0]:
        return lines[-1]
    if lines and "compile error" in lines[0]:
        return " ".join([lines[0], *[line.partition("error:")[2] for line in lines if "error:" in line][:1]])
    is_heading = len(lines) > 1 and len(_WORD.findall(_BOILERPLATE.sub("", lines[0]))) < 3
    return " ".join(lines[: 2 if is_heading and not lines[1].startswith("Set TORCH") else 1])


def words(text: str) -> list[str]:
    text = _VARIABLE.sub(" ", _BOILERPLATE.sub(" ", text[:MOST_READ]))
    for _ in range(3):
        text = _INNER_BRACKETS.sub(" ", text)
    return [word.lower() for word in _WORD.findall(text)][:_MOST_WORDS]


def operators(text: str) -> set[str]:
    return set(_OPERATOR.findall(text))


def names_conflict(first: str, second: str) -> bool:
    """Two messages of one template are different errors if they are about different operators or names."""
    used = [operators(first), operators(second)]
    names = [{a or b for a, b in _QUOTED_NAME.findall(text)} for text in (first, second)]
    return bool(all(used) and used[0].isdisjoint(used[1])) or (all(names) and names[0] != names[1])


def is_telling(message: str) -> bool:
    """Long enough that two different bugs are unlikely to share it."""
    return len(words(gist(message))) >= _TELLING_WORDS


def identical(first: str, second: str) -> bool:
    first, second = gist(first), gist(second)
    return words(first) == words(second) and _expressions(first) == _expressions(second)


def _expressions(text: str) -> list[str]:
    """The shape of each symbolic one: `Eq(u0, 1)` is like `Eq(u3, 1)`, and unlike `Eq(4, u0)`."""
    found = (expression[0] for expression in _EXPRESSION.finditer(text[:MOST_READ]) if _SYMBOL.search(expression[0]))
    return [re.sub(r"\b(?![01]\b)\d+\b", "n", _SYMBOL.sub(r"\1", expression.strip(" ,()"))) for expression in found]


def alike(first: str, second: str) -> bool:
    """Whether two messages keep the same distinctive part."""
    first, second = gist(first), gist(second)
    if names_conflict(first, second):
        return False
    shorter, longer = sorted((words(first), words(second)), key=len)
    if not shorter:
        return not longer and first.strip() == second.strip()
    matcher = SequenceMatcher(None, shorter, longer, autojunk=False)
    run = matcher.find_longest_match().size
    if run == len(shorter):
        return run >= 3 or len(longer) - run <= 2
    return matcher.ratio() >= _SIMILARITY or (run >= _SHARED_RUN and 5 * run >= 2 * len(shorter))
