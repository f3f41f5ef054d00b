"""What the report's words must say before a piece of evidence counts.

Most evidence speaks for itself. Some could be had from any program, such as that it raises no error. A kind of bug
only states which it is, and `reproduce/choosing.py` holds that against the words.
"""

from enum import Flag, auto

from msgspec import Struct

from reprobisect.model import VALUE_SIGNS, Sign


class Words(Flag):
    MENTION_IT = auto()
    CLAIM_IT = auto()
    """In plain words, or ahead of every other kind."""
    NAME_IT_PLAINLY = auto()
    NAME_IT_IN_THE_TITLE = auto()
    PUT_IT_FIRST = auto()
    PUT_ONLY_IT_FIRST = auto()
    HAVE_IT_AS_SUBJECT = auto()
    """The title names it, or no other kind weighs as much."""
    LEAVE_IT_OPEN = auto()
    """They claim this kind, or none."""
    HAVE_NO_OTHER_SUBJECT = auto()
    """They do not plainly make it a report on a crash, a hang, a warning or a cost."""
    DO_NOT_WANT_IT = auto()
    OUTWEIGH_A_QUOTE = auto()
    """A quoted error or signal is the bug, unless they put this kind first."""


class Backing(Struct, frozen=True):
    words: Words = Words(0)
    signs: frozenset[Sign] = frozenset()

    def also(self, words: Words) -> "Backing":
        return Backing(self.words | words, self.signs)


def if_words(words: Words, *signs: Sign) -> Backing:
    return Backing(words, frozenset(signs))


ALWAYS = Backing()
A_WRONG_VALUE = Backing(Words.OUTWEIGH_A_QUOTE, VALUE_SIGNS)
ABOUT_VALUES = A_WRONG_VALUE.also(Words.HAVE_NO_OTHER_SUBJECT)
"""For a value that is right, or that may be no more than an aside. Neither answers a report on something else."""
