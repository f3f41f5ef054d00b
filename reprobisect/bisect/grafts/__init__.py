"""Delta debugging between two wheels: the few definitions of one that flip the verdict in a copy of the other."""
