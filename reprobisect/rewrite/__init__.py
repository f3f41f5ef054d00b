"""Reading and rewriting programs: what the stages share."""

from reprobisect.rewrite.parsed import Edit, Parsed, apply, parses

__all__ = ["Edit", "Parsed", "apply", "parses"]
