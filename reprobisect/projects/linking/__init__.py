"""Many modules, and a test with its fixtures, as one program."""


class Unlinkable(Exception):
    """The message says why, to follow "since"."""
