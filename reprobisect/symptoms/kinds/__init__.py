"""One file for each kind of bug."""
