"""Collecting the program's own timings over a few rounds."""

from .basics import NotExercised, _Any, _one_thread, _tell

_watch: _Any = {"cases": [], "round": {}, "statistics": None, "asked": 0, "waited": 0}


def _clock() -> float:
    """Without the time spent waiting for a core, where Linux tells it."""
    import os
    import time

    for _ in range(4):
        now = time.perf_counter()
        # Asking takes longer than a short call, and no wait fits into so little time.
        if _watch["statistics"] is None or now - _watch["asked"] < 1e-4:
            break
        _watch.update(asked=now, waited=int(os.pread(_watch["statistics"], 99, 0).split()[1]) / 1e9)
    return float(now - _watch["waited"])


def _cases(items: _Any) -> _Any:
    """Each turn of this loop times something else."""
    for number, item in enumerate(items):
        _watch["cases"].append((number, item))
        try:
            yield item
        finally:
            _watch["cases"].pop()


def _timing(name: str, value: _Any, per: float = 1) -> _Any:
    """Timings from one place, caller and case are repeats of each other."""
    import sys

    frame: _Any = sys._getframe(1)
    callers = []
    while frame:
        if frame.f_globals is globals():
            callers.append((frame.f_lineno, frame.f_lasti))
        frame = frame.f_back
    entry = _watch["round"].setdefault(name, {}).setdefault((*callers, *(case[0] for case in _watch["cases"])), {})
    if not entry:
        entry.update(lines=[line for line, _ in callers], cases=[_label(case[1]) for case in _watch["cases"]], all=[])
    entry["all"].append(_seconds(value) / per)
    return value


def _label(item: _Any) -> str:
    if isinstance(item, (tuple, list)):
        return " ".join(filter(None, map(_label, item[:4])))
    plain = item is None or isinstance(item, (str, int, float)) or type(item).__name__ in ("dtype", "memory_format")
    return str(item if plain else getattr(item, "__name__", getattr(item, "dtype", type(item).__name__)))


def _seconds(value: _Any) -> float:
    if isinstance(value, tuple):  # From `autorange`.
        return float(value[1] / value[0])
    if isinstance(value, list):  # From `repeat`.
        return float(min(value))
    if hasattr(value, "median"):  # From `torch.utils.benchmark`.
        return float(value.median)
    return float(value.total_seconds() if hasattr(value, "total_seconds") else value)


def _timed(slow: str = "", against: str = "", bound: float = 0, rounds: int = 6) -> _Any:
    """Runs the program a few times. The best round counts, since a cold start and other work only add time."""
    import os

    if __name__ != "__main__":
        yield
        return
    _one_thread()
    if os.path.exists("/proc/self/schedstat"):
        _watch["statistics"] = os.open("/proc/self/schedstat", os.O_RDONLY)
    best: _Any = {}
    first: _Any = {}
    names = {}
    start = _clock()
    for done in range(1, rounds + 1):
        _watch["round"] = {}
        yield
        for name, entries in _watch["round"].items():
            for number, entry in enumerate(entries.values(), 1):
                gauge = f"{name} #{number}" if number > 1 else name
                mean = sum(entry["all"]) / len(entry["all"])
                names[gauge] = " with ".join([gauge, *entry["cases"]])
                best[gauge] = min(mean, best.get(gauge, mean))
                seen = {"values": [best[gauge]], "first": first.setdefault(gauge, mean), "last": mean}
                _tell(gauge=gauge, lines=entry["lines"], cases=entry["cases"], **seen)
        if _clock() - start > {1: 20, 2: 8}.get(done, 0.5):  # A long program gets fewer rounds.
            break
    if not best or not {slow, against} - {""} <= best.keys():
        raise NotExercised("never reached the part that is timed")
    for gauge in filter(None, (slow, against)) if slow else best:
        print(f"{names[gauge]}: {best[gauge]:.3g} s")
    if against:
        _tell(judged=True)
        ratio = best[slow] / max(best[against], 1e-9)
        assert ratio < bound, f"{names[slow]} takes {ratio:.1f} times as long as {names[against]}"
