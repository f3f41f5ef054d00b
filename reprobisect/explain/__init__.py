"""Telling expected behaviour from a bug, by experiment."""

from reprobisect.explain.explainer import Explained, Explainer, Unproven

__all__ = ["Explained", "Explainer", "Unproven"]
