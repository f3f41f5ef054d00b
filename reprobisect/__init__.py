"""Reproduce, locate, minimize and bisect PyTorch bug reports."""

import gc

# Imports and syntax trees make many objects and little garbage. At the default, looking for it doubles their cost.
gc.set_threshold(300_000)
