"""Reproduce, locate, minimize and bisect PyTorch bug reports."""
