"""Watching what a program holds on to: memory, and compiled graphs."""

from .basics import NotExercised, _Any, _one_thread, _tell


def _status(*fields: str) -> int:
    with open("/proc/self/status") as lines:
        return sum(1024 * int(line.split()[1]) for line in lines if line.partition(":")[0] in fields)


def _cuda() -> _Any:
    import sys

    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and cuda.is_initialized() else None


def _in_use() -> _Any:
    """After garbage is collected, and the allocator has given back what is free."""
    import ctypes
    import gc

    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return {
        "resident memory": _status("RssAnon", "RssShmem"),
        "CUDA memory": _cuda().memory_allocated() if _cuda() else 0,
    }


class _Enough(BaseException):
    """Ends the program, past its own handlers."""


class _Growth:
    """Goes on with a loop, in stretches of equal length, until its memory has either settled or kept on growing."""

    def __init__(self, bound: float = 0) -> None:
        self.bound, self.loops, self.leak = bound, 0, ""

    def __enter__(self) -> _Any:
        _one_thread()
        return self.watched if __name__ == "__main__" else iter

    def __exit__(self, kind: _Any, error: _Any, trace: _Any) -> bool:
        if __name__ == "__main__" and kind in (None, _Enough, SystemExit):
            if not self.loops:
                raise NotExercised("left its loop before its memory could be measured")
            _tell(judged=True)
            if self.leak:
                raise AssertionError(self.leak) from None
        return kind is _Enough

    def watched(self, items: _Any) -> _Any:
        import itertools

        if self.loops >= 4:
            raise _Enough
        length = len(items) if hasattr(items, "__len__") else 0
        source = itertools.chain.from_iterable(itertools.repeat(items)) if length else items
        pace = self.pace(length)
        for item, _ in zip(source, pace):
            yield item
        if self.leak:
            raise _Enough

    def pace(self, length: int) -> _Any:
        import gc
        import time

        yield from range(2)
        gc.collect()
        gc.freeze()  # Later collections then need not look at all that was imported.
        first, size = _in_use(), 1
        while True:  # The warm-up, which also finds how long a stretch can be.
            start = time.monotonic()
            yield from range(size)
            seen = [_in_use()]
            if time.monotonic() - start > 0.15 or size > max(2000, length / 16) or self.risen(first, seen[0]) > 4e7:
                break
            size *= 2
        start, floor = time.monotonic(), 65536 / size
        while True:
            yield from range(size)
            seen.append(_in_use())
            steps = {key: [(new[key] - old[key]) / size for old, new in zip(seen, seen[1:])][-4:] for key in first}
            grows = [key for key in first if len(seen) > 4 and sorted(steps[key])[1] > (self.bound or floor)]
            is_long = len(seen) > 10 and len(seen) * size > length
            # A cache stops growing in the end, and a small leak first fills the allocator's gaps.
            is_costly = time.monotonic() - start > (5 if grows else 1.5) or self.risen(first, seen[-1]) > 4e8
            if len(seen) > 4 and (is_long or is_costly):
                break
        self.loops += 1
        for key in first if _cuda() else list(first)[:1]:
            risen, turns = seen[-1][key] - first[key], (len(seen) - 1) * size
            _tell(gauge=key, values=steps[key], floor=floor, risen=risen, turns=turns)
        if grows:
            self.leak = f"{grows[0]} grows by {sorted(steps[grows[0]])[1]:,.0f} bytes per iteration"

    def risen(self, old: _Any, new: _Any) -> _Any:
        return max(new[key] - old[key] for key in old)


class _Peak:
    """The most memory in use, over what the imports took."""

    def __enter__(self) -> _Any:
        _one_thread()
        self.start()
        return self.start

    def start(self) -> None:
        self.base = _status("RssAnon", "RssShmem")

    def __exit__(self, kind: _Any, error: _Any, trace: _Any) -> None:
        if __name__ == "__main__" and kind in (None, SystemExit):
            peaks = {"resident memory": _status("VmHWM") - _status("RssFile") - self.base}
            peaks.update({"CUDA memory": _cuda().max_memory_allocated()} if _cuda() else {})
            for gauge, peak in peaks.items():
                # Builds differ by megabytes in what they load on first use, so a small peak says nothing.
                _tell(gauge=gauge, values=[max(peak, 2e7)])
                print(f"peak of {gauge}: {max(peak, 0) / 1e6:.0f} MB")


class _Recompilations:
    """How often Dynamo compiled one function again."""

    def __init__(self, bound: float = 0) -> None:
        self.bound = bound

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: _Any, error: _Any, trace: _Any) -> None:
        import sys

        if __name__ == "__main__" and kind in (None, SystemExit):
            counts = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COMPILE_COUNTER", None)
            if not counts:
                raise NotExercised("compiled nothing that this build counts")
            most = max(counts.values()) - 1
            _tell(gauge="recompilations", values=[most], judged=True)
            assert not self.bound or most < self.bound, f"a function was recompiled {most} times"
