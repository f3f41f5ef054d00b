"""Running one test of the package's own suite, and writing it out as a plain program."""
