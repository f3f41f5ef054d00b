"""Probes that find where a program first goes wrong.

Each notes `found` whenever it has seen a piece go wrong by itself. A later one is a part of the one before.
"""
