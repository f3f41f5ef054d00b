"""The repro as a test for PyTorch's own suite."""

from reprobisect.upstream.offer import upstream_test

__all__ = ["upstream_test"]
