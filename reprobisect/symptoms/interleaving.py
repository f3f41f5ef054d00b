"""Ranks print in any order, so their output is put into the order that the report happens to show."""

from collections.abc import Sequence

from reprobisect.model import Mark, Outcome, Place, Shown
from reprobisect.model.output import Datum, OutputLine, read_output

_MOST_CHARACTERS = 100_000


def in_the_order_shown(outcome: Outcome, shown: Sequence[Shown]) -> str:
    """The lines of one rank that have one label keep their order. What the report does not show comes last."""
    of_ranks = "".join(outcome.printed_by_ranks)
    if not of_ranks or len(of_ranks) > _MOST_CHARACTERS:
        return outcome.stdout
    waiting = [read_output(text) for text in (outcome.stdout.removesuffix(of_ranks), *outcome.printed_by_ranks)]
    blocks = (block for block in shown if block.place is Place.BLOCK and block.mark is not Mark.RIGHT)
    ordered = []
    for line in (line for block in blocks for line in read_output(block.text)):
        nexts = [(own, ours) for own in waiting for ours in [o for o in own if o.label == line.label][:1]]
        if nexts:
            own, ours = max(nexts, key=lambda entry, line=line: _likeness(entry[1], line))  # type: ignore[misc]
            own.remove(ours)
            ordered.append(ours)
    return "".join(f"{line.text}\n" for line in (*ordered, *(line for own in waiting for line in own)))


def _likeness(ours: OutputLine, shown: OutputLine) -> list[bool]:
    """Earlier values weigh more, since a line mostly opens with its rank."""
    return list(map(Datum.is_shown_by, ours.data, shown.data))
