"""For an answer that costs a run or an install. Unlike a property, the call shows that work may be done."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

Owner = TypeVar("Owner")
Answer = TypeVar("Answer")


def once(method: Callable[[Owner], Answer]) -> Callable[[Owner], Answer]:
    """Each object keeps the answer of its first call."""
    name = f"_answer_of_{method.__name__}"

    @wraps(method)
    def remembered(owner: Owner) -> Answer:
        if name not in vars(owner):
            vars(owner)[name] = method(owner)
        answer: Answer = vars(owner)[name]
        return answer

    return remembered
