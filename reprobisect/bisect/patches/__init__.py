"""Trying a patch on a wheel: reading it, fitting it, and the verdict before and after."""
