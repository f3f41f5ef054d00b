"""A test of the package's own suite as a project: its file, the files that it needs, and a program that runs it."""


class NoTest(Exception):
    """The message says why, to follow "the test"."""
