"""Many modules, and a test with its fixtures, as one program."""
