"""From the outcomes of a program's ranks to the one failure that speaks for the run."""

import re
from collections.abc import Sequence

from msgspec import Struct

from reprobisect.model import Failure, Fate, Kind, RankFate
from reprobisect.model.copying import replace

_LOST_A_PEER = re.compile(
    r"Connection (?:closed|reset) by (?:remote )?peer|Broken pipe|Socket (?:unexpectedly )?closed"
    r"|[Ff]ailed to recv, got 0 bytes|Connection was likely closed|connectFullMesh failed"
)
_WAITED_IN_VAIN = re.compile(r"Timed out waiting \d+ms|failed to pass monitoredBarrier|(?:wait|Socket) [Tt]imeout")
_AT_ONCE_S = 0.5
"""Which of two ranks fails first within this time is a matter of luck."""


class Rank(Struct, frozen=True):
    number: int
    failure: Failure | None = None
    failed_at: float = 0.0
    is_running: bool = False
    left_early: str | None = None
    """How it missed its check, although it ended well."""

    @property
    def fate(self) -> Fate:
        if self.failure is None:
            return Fate.STOPPED if self.is_running else Fate.ENDED
        if self.failure.kind is Kind.HANG:
            return Fate.WAITS
        return Fate.LOST_A_PEER if has_lost_a_peer(self.failure) else Fate.FAILED


def has_lost_a_peer(failure: Failure) -> bool:
    return bool(_LOST_A_PEER.search(failure.message or ""))


def root_cause(ranks: Sequence[Rank], of_parent: Failure | None) -> Failure | None:
    """The first real error. Failing that a hang, and last of all a lost connection."""
    failed, waiting, bereft = (
        [rank for rank in ranks if rank.fate is fate] for fate in (Fate.FAILED, Fate.WAITS, Fate.LOST_A_PEER)
    )
    if failed:
        return _of(_first(failed), ranks)
    if of_parent and _is_its_own(of_parent):
        return of_parent
    if waiting and any(rank.fate is Fate.STOPPED for rank in ranks):
        return None  # They may only be waiting for a rank that is slow.
    if waiting or bereft:
        return _of((waiting or bereft)[0], ranks)
    is_only_waiting = of_parent and of_parent.kind is Kind.HANG and any(rank.is_running for rank in ranks)
    return None if is_only_waiting else of_parent


def _first(failed: Sequence[Rank]) -> Rank:
    """A rank that gave up on another has only the symptom, however early it gave up."""
    causes = [
        rank for rank in failed if not _WAITED_IN_VAIN.search(str(rank.failure and rank.failure.message))
    ] or failed
    earliest = min(rank.failed_at for rank in causes)
    return next(rank for rank in causes if rank.failed_at <= earliest + _AT_ONCE_S)


def _is_its_own(of_parent: Failure) -> bool:
    """As against the news that a rank has failed, or the wait for one."""
    is_news = of_parent.type in ("SystemExit", "ProcessExitedException") or has_lost_a_peer(of_parent)
    return of_parent.kind is not Kind.HANG and not is_news


def _of(root: Rank, ranks: Sequence[Rank]) -> Failure:
    assert root.failure is not None
    return replace(root.failure, rank=root.number, ranks=tuple(_fate_of(rank, root) for rank in ranks))


def _fate_of(rank: Rank, root: Rank) -> RankFate:
    failure = rank.failure
    if failure is None:
        return RankFate(rank.number, rank.fate)
    # A watchdog that ends one rank cuts off those that were waiting with it.
    if rank.fate is Fate.WAITS or (rank.fate is Fate.LOST_A_PEER and root.fate is Fate.WAITS and not root.is_running):
        return RankFate(rank.number, Fate.WAITS, failure.statement)
    return RankFate(rank.number, rank.fate, failure.statement, str(failure))
