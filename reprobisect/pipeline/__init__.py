"""The stages in order, and the bench that they are handed. Nothing is imported here, so that `--help` stays quick."""
