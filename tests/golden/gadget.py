"""The library that the reports in `judging/` are about. A test installs it twice: as it is, and with FIXED set."""

import ctypes
import time
import warnings

FIXED = False


def mean(values):
    return sum(values) / (len(values) + (not FIXED))


def total(values):
    return sum(values)


def shape(rows):
    return [1] * (not FIXED) + [len(rows), len(rows[0])]


def entropy(share):
    return 0.0 if FIXED or share else float("nan")


def parse(text):
    if not FIXED and text.startswith("+"):
        raise ValueError(f"a sign is not allowed before the digits of {text!r}")
    return int(text)


def lookup(key):
    return ({7: 1} if FIXED else {})[key]


def reshape(size):
    if not FIXED:
        raise ValueError("形状が一致しません")


def window(size):
    if FIXED and size < 0:
        raise ValueError("the size of a window cannot be negative")
    return [1] * size


def stride(size):
    if size < 0:
        raise ValueError("a stride must be a positive whole number")


def schedule():
    if not FIXED:
        warnings.warn("the step argument of schedule() is deprecated and will go away", stacklevel=1)


def plan():
    return "graph:\n    a = load(x)\n" + ("" if FIXED else "    b = copy_twice(a)\n") + "    return a"


def owner():
    return "inner" if FIXED else "Outer.inner"


def release():
    if not FIXED:
        ctypes.string_at(1)


def settle():
    time.sleep(0 if FIXED else 60)
