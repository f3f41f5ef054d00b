"""The user's own project: finding its files, running its tests, and making one program of it."""
