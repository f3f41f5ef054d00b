"""Finding the first place where a program's inputs agree with its reference's, and its outputs do not."""

from reprobisect.locate.locator import Located, Locator

__all__ = ["Located", "Locator"]
