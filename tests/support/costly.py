"""A library with faults of time and memory, and a clock that moves only when that library works."""

# Imported as an interpreter starts, so that no test depends on how fast or how busy the machine is.
CLOCK = """
import os, time
now = [0.0]
time.perf_counter = time.time = lambda: now[0]
os.pread = lambda *arguments: b"0 0 0"
"""
_LIBRARY = """
import collections
from still_clock import now

KEPT, CACHE, LOADED = [], collections.deque(maxlen=40), []


def spend(milliseconds):
    now[0] += milliseconds / 1000


def sort(stable=False):
    spend({stable} if stable else {unstable})


def scan(size=100):
    spend({scan} * size / 100)


def load():
    spend(1 if LOADED else {load})
    LOADED.append(True)


def step():
    KEPT.append(bytes([1]) * {leak})


def lookup():
    CACHE.append(bytes([1]) * 2_000_000)


def tangle():
    cycle = [bytes([1]) * 100_000]
    cycle.append(cycle)


def block():
    return bytes([1]) * 100_000


def table():
    return len(bytes([1]) * {table})
"""


def library(stable=1, unstable=1, scan=1, load=1, leak=0, table=25_000_000):
    return _LIBRARY.format(stable=stable, unstable=unstable, scan=scan, load=load, leak=leak, table=table)


def files(**faults):
    """As they lie in site-packages."""
    return {"still_clock.py": CLOCK, "still_clock.pth": "import still_clock\n", "gadget/__init__.py": library(**faults)}
